# A rough first look, laid over config.yaml:
#   snakemake --cores 2 --configfile workflow/configs/quick.yaml
replicates: 5
methods: [truth, human, contraction, labeled_only, propensity_weighting]
sweeps:
  beta_z: {values: [0, 5], methods: [contraction, labeled_only], beyond: false}
  lenient_rate: {values: [0.5, 0.95], beyond: false}
  agreement_rate: {values: [0, 90], beyond: false}
  lenient_caseload: {values: [100, 20000], beyond: false}
  judge_noise: {values: [0.1, 0.5], methods: [human, contraction], beyond: false}
beyond:
  replicates: 3
  worlds: {strict_bench: null, noisy: null, family: null, interaction: null, mixed_skill: null,
           rare: null, skewed: null, careless_lenient: null}
  small_worlds: null
decisions: null
training: null
offset_experiments: {run: [link_effects], rows: 500}
