-- When a file keeps aborting, set the rest of it aside and go on with the other files.
local stop = require "outlast.stop"

return {
  stop = { aborts = stop.adjacent(5, { signal = "SIGABRT" }, { action = "defer" }) },
}
