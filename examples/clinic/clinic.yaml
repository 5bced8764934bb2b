sweeps:
  clinic:
    world: clinic.py:clinic
    features: [age]
    grid: {private: [0.5, 3], doctors: [10, 20]}
    methods: [contraction, selection_model, clinic.py:doubled_odds]
    rates: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    replicates: 20
