-- An unattended run: end by morning, keep disk space free, and skip retries that never help.
local retry, stop = require "outlast.retry", require "outlast.stop"

return {
  extends = "defer-storms",
  timeouts = { test = 120 },
  stop = {
    morning = stop.time_budget(10 * 3600),
    disk = stop.free_disk "100M",
    no_kernel = stop.on { signature = "invalid-device-function" },
  },
  retry = {
    futile = retry.unless_futile(),
    hopeless = retry.by_signature { ["lds-limit-triton"] = 0 },
  },
}
