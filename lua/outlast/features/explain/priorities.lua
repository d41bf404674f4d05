--- When a trial gets its turn. Every cause's trials of one priority come before any of the next, so
--- a budget goes to the cheap steps first.
return {
  first_trial = 1,
  alone = 2,
  kernel = 3,
  command = 4,
  rate = 5,
  culprits = 6,
  compiler = 7,
  settings = 8,
  shorter_command = 9,
}
