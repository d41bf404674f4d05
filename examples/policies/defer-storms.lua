-- When a file keeps aborting, defer its remaining tests and continue with the other files.
local stop = require "outlast.stop"

return {
  stop = { aborts = stop.adjacent(5, { signal = "SIGABRT" }, { action = "defer" }) },
}
