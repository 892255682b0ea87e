# What makes Breeding Swarms work? The findings are in docs/studies/breeding.md.
variants:
  no_velocity: {base: bs, vpac_velocity: 0}
  no_mutation: {base: bs, mutation_rate: 0}
  steady_variance: {base: bs, variance_last: 1}
arms:
  ratio: &tuning
    problem: pulse
    algorithms: [bs]
    networks: [3x2, 5x4, 7x7]
    bs: {breeding_ratio: "range(0.1, 0.95, 0.1)"}
    seed: 1
    trials: 12
  parts:
    <<: *tuning
    algorithms: [no_velocity, no_mutation, steady_variance]
    bs: {}
  variance:
    <<: *tuning
    bs: {breeding_ratio: [0.2, 0.5], variance_first: [0.1, 0.01, 0.001, 0.0001]}
  step_size:
    <<: *tuning
    algorithms: [cma]
    bs: {}
    cma: {sigma: [0.3, 0.1, 0.03, 0.01]}
    trials: 4
  held_out:
    problem: pulse
    algorithms: [bs, bs_tuned]
    networks: &held_out [2x2, 7x1, 4x3, 2x9, 6x4, 5x6, 6x7, 8x7, 9x9]
    seed: 2
    trials: 12
  held_out_cma:
    problem: pulse
    algorithms: [cma]
    networks: *held_out
    seed: 2
    trials: 6
