-- A program of Catch2, version 2 or 3.
local frameworks = require "outlast.policy.frameworks"

---@type outlast.Adapter
return {
  framework = "catch2",
  run = { "{file}", "{arguments}" },
  accepts = function(path)
    return (frameworks.detect(path) or ""):find "^catch2"
  end,
}
