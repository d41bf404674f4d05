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
---@field private folder string has a file for each setup that has begun, and each failed cleanup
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

---@param verdict table
---@return boolean
local function is_good(verdict)
  return verdict.state == "passed" or verdict.state == "skipped"
end

---@private
---@param entry outlast.CTestEntry
---@param fixture? string for a setup, which has a state for each of its fixtures
---@return string
function Fixtures:path_of(entry, fixture)
  local digest = text.sha256(entry.name .. "\0" .. (fixture or ""))
  return ("%s/%s"):format(self.folder, digest:sub(1, 24))
end

---@private
---@param entry outlast.CTestEntry
---@param fixture? string
---@return string?
function Fixtures:state_of(entry, fixture)
  return select(2, failure.catch(file.read, self:path_of(entry, fixture)))
end

---@private
---@param setup outlast.CTestEntry
---@param state outlast.SetupState
function Fixtures:set_state(setup, state)
  for _, fixture in ipairs(ctest.values(setup, "FIXTURES_SETUP")) do
    file.make_folder(self.folder)
    file.write(self:path_of(setup, fixture), state)
  end
end

--- Forgets the setups that an entry cleans up after.
---@private
---@param entry outlast.CTestEntry
---@return boolean # whether any of them had run
function Fixtures:forget_setups(entry)
  local has_any = false
  for _, fixture in ipairs(ctest.values(entry, "FIXTURES_CLEANUP")) do
    for _, setup in ipairs(self.setups[fixture] or {}) do
      has_any = has_any or self:state_of(setup, fixture) ~= nil
      file.remove(self:path_of(setup, fixture))
    end
  end
  return has_any
end

--- A cleanup can check what its fixture's tests left, and then remove it. A retry would find
--- nothing and pass, so the failure stands until the setup has run again.
---@private
---@param entry outlast.CTestEntry
---@return table verdict
function Fixtures:run_once(entry)
  local path = self:path_of(entry)
  if not self:forget_setups(entry) then
    local message = entry.properties.FIXTURES_CLEANUP and self:state_of(entry)
    return message and { state = "failed", message = message } or self.run(entry)
  end
  file.write(path, "this cleanup crashed or hung, and cannot be retried without its tests")
  local verdict = self.run(entry)
  if is_good(verdict) or verdict.state == "missed" then
    file.remove(path)
  else
    file.write(path, verdict.message or "")
  end
  return verdict
end

--- Runs an entry. A setup counts as failed until it has ended well, since it may kill this process.
---@param entry outlast.CTestEntry
---@param state? outlast.SetupState for a setup that ends well
---@return table verdict
function Fixtures:run_entry(entry, state)
  self:set_state(entry, "failed")
  local verdict = self:set_up_for(entry) or self:run_once(entry)
  if is_good(verdict) then
    self:set_state(entry, state or "done")
  end
  return verdict
end

--- Makes sure that an entry's fixtures are set up.
---@param entry outlast.CTestEntry
---@return table? verdict if they cannot be
function Fixtures:set_up_for(entry)
  local fixtures = entry.properties.DISABLED and {} or ctest.values(entry, "FIXTURES_REQUIRED")
  for _, fixture in ipairs(fixtures) do
    for _, setup in ipairs(self.setups[fixture] or {}) do
      if not self:state_of(setup, fixture) then
        self:run_entry(setup, "borrowed")
      end
      table.insert(self.used, setup)
      if self:state_of(setup, fixture) == "failed" then
        return { state = "error", message = ("its fixture's setup %s failed"):format(setup.name) }
      end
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
    for _, fixture in ipairs(ctest.values(setup, "FIXTURES_SETUP")) do
      local is_borrowed = self:state_of(setup, fixture) == "borrowed"
      for _, cleanup in ipairs(is_borrowed and self.cleanups[fixture] or {}) do
        ok = is_good(self:run_entry(cleanup)) and ok
      end
    end
  end
  return ok
end

return Fixtures
