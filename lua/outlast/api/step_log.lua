--- The file in which a script records its steps, as JSON Lines. It is created at the first step,
--- and removed when the script completes. It has the steps' return values, which can contain
--- secrets, so only its owner can read it.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local paths = require "outlast.util.paths"
local text = require "outlast.core.text"

local HEADING = '{"event":"steps","format":1}'

---@class outlast.StepRecord
---@field step? string the step's key
---@field out? string the run folder that the step started
---@field done? boolean
---@field value? string the step's return value, as a Lua literal

---@class outlast.StepLog
---@field name string
---@field private path string
---@field private records table<string, outlast.StepRecord?> the last record of each step
---@field private counts table<string, integer?> how often each request has been made
---@field private scope string the key of the enclosing step, or ""
---@field private lock? outlast.Held
local Log = {}
Log.__index = Log

---@private
function Log:take_lock()
  local problem, lock = failure.catch(file.lock, self.path, "private")
  if problem and problem.errno == "EAGAIN" then
    failure.raise("this script is running already: %s is in use", self.name)
  elseif problem then
    problem.message = problem.message .. "; name another file for the steps with --steps"
    error(problem)
  end
  self.lock = lock
end

---@param name string
---@param fresh? boolean discard the file's records
---@return outlast.StepLog
function Log.open(name, fresh)
  local self = { name = name, path = paths.absolute(name), records = {}, counts = {}, scope = "" }
  setmetatable(self, Log)
  if not file.kind(self.path) then
    return self
  end
  self:take_lock()
  local contents = file.read(self.path)
  if contents:sub(1, #HEADING) ~= HEADING:sub(1, #contents) then
    failure.raise("%s is not a script's step log, and outlast overwrites nothing", name)
  elseif fresh or #contents < #HEADING then
    self:remove()
    return self
  end
  for line in contents:gmatch "[^\n]+" do
    local _, record = failure.catch(json.decode, line) -- a partly written line is ignored
    if type(record) == "table" and record.step then
      self.records[record.step] = record
    end
  end
  return self
end

--- A step's key is its request and the number of earlier equal requests, so that adding a step to
--- a script does not change the keys of the other steps.
---@param request table
---@return string key
---@return outlast.StepRecord
function Log:next_step(request)
  if not self.lock then
    self:take_lock()
    file.append(self.path, HEADING)
  end
  local digest = text.sha256(self.scope .. json.encode(request)):sub(1, 24)
  self.counts[digest] = (self.counts[digest] or 0) + 1
  local key = ("%s.%d"):format(digest, self.counts[digest])
  return key, self.records[key] or {}
end

--- Calls `action`, whose inner steps are counted separately, because they are skipped with it.
---@param key string
---@param action function
---@return any
function Log:within(key, action)
  local outer = self.scope
  local _ <close> = failure.finally(function()
    self.scope = outer
  end)
  self.scope = key
  return action()
end

--- Appends a record, and syncs it to the disk.
---@param key string
---@param record outlast.StepRecord
function Log:append(key, record)
  record.step, self.records[key] = key, record
  file.append(self.path, "\n" .. json.encode(record) .. "\n")
end

---@return boolean
function Log:has_records()
  return next(self.records) ~= nil
end

function Log:remove()
  if self.lock then
    file.remove(self.path)
    self.lock:close()
    self.lock = nil
  end
end

return Log
