--- Runs in a worker. CTest's fixtures, whose state must outlive a worker that crashes.
---
--- A setup or a cleanup is a test like any other. If a test needs a setup that has not run in this
--- launch, as in a resume or a rerun, the worker runs that setup itself, and the cleanup as it
--- exits.
local ctest = require "outlast.policy.ctest"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local text = require "outlast.core.text"

---@alias outlast.SetupState "failed"|"done"|"borrowed"

---@class outlast.Fixtures
---@field private folder string has a file with the state of each setup that has begun
---@field private setups table<string, outlast.CTestEntry[]?> by fixture
---@field private cleanups table<string, outlast.CTestEntry[]?> by fixture
---@field private used outlast.CTestEntry[] the setups that this worker's tests needed
---@field private run fun(entry: outlast.CTestEntry): table
local Fixtures = {}
Fixtures.__index = Fixtures

---@param folder string
---@param entries outlast.CTestEntry[]
---@param run fun(entry: outlast.CTestEntry): table runs an entry, and returns its verdict
---@return outlast.Fixtures
function Fixtures.new(folder, entries, run)
  return setmetatable({
    folder = folder,
    setups = ctest.index(entries, "FIXTURES_SETUP"),
    cleanups = ctest.index(entries, "FIXTURES_CLEANUP"),
    used = {},
    run = run,
  }, Fixtures)
end

---@private
---@param setup outlast.CTestEntry
---@return string
function Fixtures:path_of(setup)
  return ("%s/%s"):format(self.folder, text.sha256(setup.name):sub(1, 24))
end

---@private
---@param setup outlast.CTestEntry
---@return outlast.SetupState?
function Fixtures:state_of(setup)
  return select(2, failure.catch(file.read, self:path_of(setup)))
end

--- Runs an entry. A setup counts as failed until it has ended well, since it may kill this process.
---@param entry outlast.CTestEntry
---@param state? outlast.SetupState for a setup that ends well
---@return table verdict
function Fixtures:run_entry(entry, state)
  local is_setup = entry.properties.FIXTURES_SETUP
  for _, setup in ipairs(ctest.related(entry, "FIXTURES_CLEANUP", self.setups)) do
    file.remove(self:path_of(setup))
  end
  if is_setup then
    file.make_folder(self.folder)
    file.write(self:path_of(entry), "failed")
  end
  local verdict = self:set_up_for(entry) or self.run(entry)
  if is_setup and (verdict.state == "passed" or verdict.state == "skipped") then
    file.write(self:path_of(entry), state or "done")
  end
  return verdict
end

--- Makes sure that an entry's fixtures are set up.
---@param entry outlast.CTestEntry
---@return table? verdict if they cannot be
function Fixtures:set_up_for(entry)
  for _, setup in ipairs(entry.properties.DISABLED and {} or entry.setups) do
    if not self:state_of(setup) then
      self:run_entry(setup, "borrowed")
    end
    table.insert(self.used, setup)
    if self:state_of(setup) == "failed" then
      return { state = "error", message = ("its fixture's setup %s failed"):format(setup.name) }
    end
  end
  return nil
end

--- Cleans up after the setups that did not run as tests.
---@return boolean # whether every cleanup ended well
function Fixtures:release()
  local ok = true
  for index = #self.used, 1, -1 do
    local setup = self.used[index]
    if self:state_of(setup) == "borrowed" then
      for _, cleanup in ipairs(ctest.related(setup, "FIXTURES_SETUP", self.cleanups)) do
        local state = self:run_entry(cleanup).state
        ok = ok and (state == "passed" or state == "skipped")
      end
    end
  end
  return ok
end

return Fixtures
