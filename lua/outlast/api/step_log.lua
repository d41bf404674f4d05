--- The file in which a script notes its steps, a line of JSON for each. It is made at the first
--- step, and removed when the script has come to its end. It has what the steps returned,
--- with any secrets, so only its owner can read it.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local paths = require "outlast.util.paths"
local text = require "outlast.core.text"

local HEADING = '{"event":"steps","format":1}'

---@class outlast.Note
---@field step? string its key
---@field out? string the folder that it began
---@field done? boolean
---@field value? string what it returned, as a literal

---@class outlast.StepLog
---@field name string
---@field private path string
---@field private notes table<string, outlast.Note?> the last of each step
---@field private taken table<string, integer?> how often each request has been made
---@field private scope string the key of the step that others are within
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
---@param fresh? boolean forget what it holds
---@return outlast.StepLog
function Log.open(name, fresh)
  local self = setmetatable(
    { name = name, path = paths.absolute(name), notes = {}, taken = {}, scope = "" },
    Log
  )
  if not file.kind(self.path) then
    return self
  end
  self:take_lock()
  local contents = file.read(self.path)
  if contents:sub(1, #HEADING) ~= HEADING:sub(1, #contents) then
    failure.raise("%s holds no script's steps, and outlast overwrites nothing", name)
  elseif fresh or #contents < #HEADING then
    self:remove()
    return self
  end
  for line in contents:gmatch "[^\n]+" do
    local _, note = failure.catch(json.decode, line) -- one that is torn is a step not done
    if type(note) == "table" and note.step then
      self.notes[note.step] = note
    end
  end
  return self
end

--- A step is known by what it asks for, and by how often that was asked for before, so that adding
--- a step to a script does not disturb the others.
---@param request table
---@return string key
---@return outlast.Note
function Log:next_step(request)
  if not self.lock then
    self:take_lock()
    file.append(self.path, HEADING)
  end
  local digest = text.sha256(self.scope .. json.encode(request)):sub(1, 24)
  self.taken[digest] = (self.taken[digest] or 0) + 1
  local key = ("%s.%d"):format(digest, self.taken[digest])
  return key, self.notes[key] or {}
end

--- Calls `action`, whose steps are counted apart: when it is skipped, so are they.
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

--- Through to the disk.
---@param key string
---@param note outlast.Note
function Log:note(key, note)
  note.step, self.notes[key] = key, note
  file.append(self.path, "\n" .. json.encode(note) .. "\n")
end

---@return boolean
function Log:has_notes()
  return next(self.notes) ~= nil
end

function Log:remove()
  if self.lock then
    file.remove(self.path)
    self.lock:close()
    self.lock = nil
  end
end

return Log
