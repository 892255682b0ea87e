# What each part of `distinct` is worth, beside PDGP, at the paper's count of evaluations.
variants:
  with_duplicates: {base: distinct, probe_steps: 0}
  no_tie_breaks: {base: distinct, break_ties: false}
  no_restarts: {base: distinct, patience: 0}
  no_crossover: {base: distinct, crossover_share: 0}
arms:
  tracker_parts:
    problem: tracker
    algorithms: [distinct, with_duplicates, no_tie_breaks, no_restarts, no_crossover, pdgp]
    trials: 100
    population: 100
    evaluations: 50000
