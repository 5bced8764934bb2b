# A user's changes to config.yaml.
replicates: 5
sweeps:
  judge_noise: null
  bench_size: {parameter: judges, values: [10, 30], methods: [contraction, selection_model]}
logs:
  example: null
  loans:
    path: log.parquet
    decision_maker: judge
    automatic: -1
    incumbent: incumbent
    decision: accepted
    outcome: failed
    score: challenger
    group: region
    earns: 1
    costs: 6
offset_models:
  counts:
    path: policies.parquet
    target: claims
    family: poisson
    exposure: years
    weight: share
    features: [age, sex, region]
    bands: {age: [25, 50]}
    merge: {region: {coast: [north, west]}}
    learner_params: {standard_errors: quasi}
    versus: {trees: {learner: lightgbm}}
  as_offset: &amounts
    path: policies.parquet
    target: paid
    family: tweedie
    exposure: years
    weight_by_exposure: false
    features: [age, sex]
  per_year: {<<: *amounts, weight_by_exposure: true}
  premium:
    path: policies.parquet
    target: paid
    claims: claims
    exposure: years
    features: [age, sex]
    severity: {features: [sex], caps: {paid: [null, 1500]}}
