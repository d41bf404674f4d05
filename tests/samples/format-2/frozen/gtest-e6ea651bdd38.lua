-- A GoogleTest program.
local frameworks = require "outlast.policy.frameworks"

---@type outlast.Adapter
return {
  framework = "gtest",
  run = { "{file}", "{arguments}" },
  accepts = function(path)
    return frameworks.detect(path) == "gtest"
  end,
}
