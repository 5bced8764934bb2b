# yaml-language-server: $schema=workflow/schemas/config.schema.json
# Every number behind the results. Edit, then run `snakemake --cores N`: only what an edit
# affects is run again. docs/reference/config.md describes each key.

# ==================================================================================================
# The paper: `snakemake --cores N paper`
# ==================================================================================================

seed: 2017
replicates: 50            # simulated logs behind each point
replicates_per_job: 100   # smaller batches spread over more cores; results stay the same

simulation:               # the reference lists many more keys, which are switched off here
  judges: 100
  cases_per_judge: 500
  min_rate: 0.1           # judges' acceptance rates are uniform between these two,
  max_rate: 0.9
  rate_step: 0.1          # and rounded to this step
  beta_x: 1               # X is in the log
  beta_z: 1               # Z is seen only by the judge
  beta_w: 0.2             # W is seen by nobody
  noise_sd: 0.1           # standard deviation of the error in a judge's risk

train_share: 0.5
features: [x]             # what the model sees
model: logistic           # or gradient_boosting, random_forest, or your own as file.py:name
rates: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
methods:
  - truth
  - human
  - contraction
  - labeled_only
  - labeled_only_by_rate
  - propensity_weighting
  - propensity_matching
  - imputation_logistic
  - imputation_boosted
  - imputation_nearest
  - doubly_robust

# Each entry gives results/paper/<name>.csv, .tex, .png and .pdf. It needs `parameter` (any key of
# `simulation`) and `values`, or a `grid` of several. It may override simulation, features, model,
# rates, methods and replicates, or name a `world` of your own: see docs/tasks/own-study.md. Keys under
# `method_parameters` go to the methods instead, and `confidence: 0.95` adds coverage and width.
# With `beyond: true` it is also drawn in results/beyond/, with the selection model added.
sweeps:
  beta_z:
    parameter: beta_z
    values: [0, 0.5, 1, 2, 3, 4, 5]
    label: Weight of the judges' private information (beta_z)
    beyond: true
    methods: [contraction, labeled_only, propensity_weighting, propensity_matching,
              imputation_logistic, imputation_boosted, imputation_nearest, doubly_robust]
  lenient_rate:
    parameter: lenient_rate
    values: [0.5, 0.6, 0.7, 0.8, 0.9, 0.95]
    label: Acceptance rate of the lenient group
    beyond: true
    rates: [0.1, 0.2, 0.3, 0.4]   # contraction must be defined at every value
    methods: [contraction]
  agreement_rate:
    parameter: lenient_angle
    values: [0, 15, 30, 45, 60, 75, 90]
    simulation: {lenient_cases: 10000}   # so that sampling error does not hide the effect
    measure: agreement
    label: Agreement between the lenient group and the model
    beyond: true
    methods: [contraction]
  lenient_caseload:
    parameter: lenient_cases
    values: [100, 200, 500, 1000, 2000, 6000, 20000]   # half of these are test cases
    measure: lenient_caseload
    label: Test cases heard by the lenient group
    beyond: true
    log_scale: true
    methods: [contraction]
  judge_noise:
    parameter: noise_sd
    values: [0, 0.1, 0.2, 0.25, 0.316227766, 0.4, 0.5]   # 0.316... is the root of 0.1
    label: Standard deviation of the judges' noise
    methods: [human, contraction, labeled_only, propensity_weighting]

# To suit a journal, as in
#   figures: {labels: {human: Judges}, colours: {contraction: "#004488"}, width: 6.5}
figures: {}

# ==================================================================================================
# Beyond the paper: `snakemake --cores N beyond`
# ==================================================================================================

# results/beyond/worlds: every method in each of these changes to the simulation.
beyond:
  replicates: 50
  worlds:
    paper: {}
    strong_private: {beta_z: 3}
    strict_bench: {max_rate: 0.6}
    noisy: {noise_sd: 0.316}
    family: {z_distribution: binary, beta_z: 1.5}
    interaction: {interaction: 1}
    mixed_skill: {noise_sd: 0.03, noise_sd_range: 0.47}
    rare: {outcome_rule: random, intercept: -2.5}
    skewed: {z_distribution: exponential}
    careless_lenient: {noise_sd: 0.03, noise_sd_slope: 0.5}
  # Few, similar people: the best estimate against contraction. Half of each caseload is audited.
  small_replicates: 25
  small_worlds:
    lender: &lender {judges: 30, cases_per_judge: 2000, min_rate: 0.5, max_rate: 0.8,
                     rate_step: 0.01, intercept: -3, outcome_rule: random,
                     decision_rule: threshold, noise_sd: 0.25, beta_z: 0.6}
    much_private: &small {judges: 10, cases_per_judge: 600, min_rate: 0.4, max_rate: 0.7,
                          rate_step: 0.01, intercept: -1.5, outcome_rule: random,
                          decision_rule: threshold, beta_x: 1.5, beta_z: 2.5}
    little_private: {<<: *small, judges: 20, cases_per_judge: 400, beta_z: 0.3, noise_sd: 0.25}
    three_people: {<<: *small, judges: 3, cases_per_judge: 1000, beta_z: 1, min_rate: 0.3,
                   max_rate: 0.8}
    varied_skill: {<<: *small, judges: 40, beta_z: 1, noise_sd: 0.05, noise_sd_range: 0.4}
    shared_cases: {<<: *small, judges: 20, judges_per_case: 5, beta_z: 1, noise_sd: 0.2}

# results/beyond/decisions: do the veto, the sensitivity table and trials keep their promises?
decisions:
  replicates: 200
  worlds:
    lender: *lender
    sharp_lender: {<<: *lender, noise_sd: 0.05, beta_z: 1}
    paper: {}
    courts: {courts: 5, court_risk_shift: 0.5, court_rate_shift: 0.15, min_rate: 0.25,
             max_rate: 0.75, decision_rule: threshold}
    identical_people: {judges: 2000, cases_per_judge: 15, min_rate: 0.6, max_rate: 0.6,
                       decision_rule: threshold}
    # The score is noise, and the lenient people are the most skilled.
    skilled_lenient: {<<: *lender, beta_x: 0, beta_z: 1.5, noise_sd: 1.65, noise_sd_slope: -2,
                      decision_rule: quota}

# results/beyond/training: ways to train on a log. Each world names the model that is trained.
training:
  replicates: 3
  cases: 20000
  worlds:
    family_support: logistic
    thin_files: logistic
    clinic: gradient_boosting
    nothing_hidden: logistic
    nothing_hidden_curved: gradient_boosting

# ==================================================================================================
# Your own files, and offset models: `snakemake --cores N logs offsets`
# ==================================================================================================

# Each entry gives results/logs/<name>/report.html and its tables. Give `path` (your file) or
# `simulate` (changes to the simulation above), then any option of `selective-labels evaluate`.
logs:
  example:
    simulate: {}
    decision_maker: judge
    decision: accepted
    outcome: failed
    score: x
    truth: would_fail
    assume: [out_of_sample]   # x is simulated, and was fitted on nothing

# Each entry gives results/offsets/models/<name>/report.html and model.json. Give `path`, then any
# option of `selective-labels offsets fit`, as in
#   motor: {path: data/claims.csv, target: claims, family: poisson, exposure: years}
offset_models: {}

# results/offsets/: what offsets do for a model, and where they lose.
offset_experiments:
  run: [link_effects, exposure, unseen_inputs, two_stage, explanations, scorecard_uplift]
  replicates: 20
  rows: 5000                            # to train on
  sample_sizes: [100, 300, 1000, 3000]  # the same, for two_stage

# ==================================================================================================
# Real decisions, built only when named
# ==================================================================================================

# On request (`snakemake real_logs`): every method against the truth, on real decisions. A public
# source that is not in data/ is downloaded. For a file of your own, give its `path` and columns:
#   mine: {path: data/mine.csv, decision_maker: judge, decision: accepted, score: risk, truth: truth}
real_logs:
  logs:
    umpires: {source: umpires}
    mammograms_FFDM: {source: mammograms, modality: FFDM}
    mammograms_SFM: {source: mammograms, modality: SFM}
    rearrests: {source: rearrests}
    ecgs: {source: ecgs}

# On request (`snakemake umpires`): the umpires, against better and worse models.
umpires:
  path: data/umpires.rda
  handicaps: [0.15, 0.3, 0.5, 0.75, 1.0]   # noise, in feet, in the location that the model sees
  replicates: 20
  rates: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
  methods: [selection_model, contraction, labeled_only, propensity_weighting]

# On request (`snakemake mammograms`): the radiologists, all together and in small sets.
mammograms:
  path: data/mammography_log.csv.gz
  readers: [5, 10, 20]   # besides the whole log, audit random sets of this many
  replicates: 20         # sets of each size
  rates: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
  methods: [selection_model, contraction, labeled_only]

# ==================================================================================================
# The audit's promises, built only when named
# ==================================================================================================

# On request (`snakemake coverage`): do evaluate's intervals, verdicts and checks hold?
coverage:
  replicates: 200
  worlds:
    paper: {}
    ten_cases_each: {judges: 2500, cases_per_judge: 10, decision_rule: threshold}
    ten_cases_each_by_quota: {judges: 2500, cases_per_judge: 10}
    courts: {courts: 5, court_risk_shift: 0.5, court_rate_shift: 0.15, min_rate: 0.25,
             max_rate: 0.75, decision_rule: threshold}
    tiny_courts: {judges: 3000, cases_per_judge: 8, courts: 1000, court_risk_shift: 0.5,
                  decision_rule: threshold}
    unequal_caseloads: {caseload_spread: 2, decision_rule: threshold}
    five_judges: {judges: 5, decision_rule: threshold}
    ten_level_score: {x_levels: 10}
    noisy_judges: {noise_sd: 1}
    judges_match_model: {beta_z: 0, beta_w: 1, noise_sd: 0, decision_rule: threshold}
    # A scorecard decides five cases in six, and the challenger is audited.
    rule_first: &rule {judges: 16, cases_per_judge: 3750, min_rate: 0.3, max_rate: 0.8,
                       rate_step: 0.01, beta_x: 0.9, beta_w: 0.45, beta_z: 0.7, intercept: -2.7,
                       outcome_rule: random, decision_rule: threshold, rule_cutoffs: [0.55],
                       rule_band: 0.25, incumbent_noise: 0.35, challenger_noise: 0.2}
    no_band: {<<: *rule, rule_band: 0}
    changing_cutoff: {<<: *rule, rule_cutoffs: [1.0, 0.85, 0.7, 0.55], days: 1461}
    slope_halves: {<<: *rule, flattening: 0.5}
    slope_halves_no_band: {<<: *rule, flattening: 0.5, rule_band: 0}
    referred_only: {<<: *rule, referred_only: true}
    knock_out: {<<: *rule, knock_out: 0.05}
  # How often a useless score is advised, and a question is raised. Amounts make it a losing book.
  advice:
    steady: &steady {<<: *rule, cases_per_judge: 750, days: 1095}
    own_scales: {<<: *steady, courts: 2, court_risk_shift: 0.3, amount_spread: 0.6}
    tightened: {<<: *steady, rule_cutoffs: [1.0, 1.0, 1.0, 1.0, 1.0, 0.0], rule_band: 0}
    falling_risk: {<<: *lender, cases_per_judge: 500, beta_w: 0.75, drift_w: -1, intercept: -2.3,
                   days: 1095, amount_spread: 0.6}
    skilled_lenient: {<<: *lender, cases_per_judge: 400, beta_x: 0, beta_z: 1.5, noise_sd: 1.65,
                      noise_sd_slope: -2, decision_rule: quota, intercept: -2}
    young: {<<: *rule, cases_per_judge: 1875, rule_band: 0, days: 1095, failure_lag: 730}
  # Books that are still running. A world that is not `live` keeps one success in five instead.
  live:
    sampled: &book {judges: 16, cases_per_judge: 2000, min_rate: 0.5, max_rate: 0.9,
                    rate_step: 0.01, beta_x: 0.9, beta_z: 0.7, intercept: -2.7, noise_sd: 0.3,
                    outcome_rule: random, decision_rule: threshold, amount_spread: 0.6, days: 1461}
    growing: {<<: *rule, cases_per_judge: 2500, amount_spread: 0.6, days: 1461, live: true,
              failure_lag: 730, failure_peak: 0.3, growth: 1.4}
    riskier_sooner: &live {<<: *book, live: true, failure_lag: 730, failure_peak: 0.3,
                           failure_haste: 0.5}
    vintages_differ: {<<: *live, failure_haste: 0, vintage_spread: 0.3}
    recession: {<<: *live, failure_haste: 0, recession: 0.7, recession_day: 1100}
    well_informed: {<<: *live, failure_haste: 0, failure_lag: 1000, beta_z: 2, min_rate: 0.4,
                    noise_sd: 0.05}

# On request (`snakemake money`): do the profit table, its advice and the monitoring checks hold?
money:
  replicates: 200
  worlds:
    rule_first: {<<: *rule, amount_spread: 0.6}
    small_and_skewed: {<<: *rule, cases_per_judge: 313, amount_spread: 1.2, days: 1461}
    people_decide: {judges: 16, cases_per_judge: 2500, min_rate: 0.6, max_rate: 0.9,
                    rate_step: 0.01, beta_x: 0.9, beta_z: 0.7, intercept: -2.7, outcome_rule: random,
                    decision_rule: threshold, amount_spread: 0.6, days: 1461}
