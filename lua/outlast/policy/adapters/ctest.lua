-- The tests of a build or install folder, as CTest lists them.
---@type outlast.Adapter
return {
  framework = "ctest",
  run = { "ctest", "--test-dir", "{file}", "{arguments}" },
}
