--- The steps of an explanation.
return {
  --- In the order in which they are taken.
  all = {
    "reproduce", "culprits", "kernel", "sample", "command", "rate", "race", "compiler", "settings",
    "variables",
  },
  --- Those that a policy can leave out.
  optional = { "culprits", "kernel", "sample", "command", "compiler", "settings" },
}
