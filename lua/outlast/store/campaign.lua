--- A campaign's folder, which all its jobs share. docs/clusters.md has the layout. Each file there
--- has one writer at a time, so the file system only has to support an atomic rename.
local Folder = require "outlast.store.folder"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local paths = require "outlast.util.paths"
local private = require "outlast.store.private"
local secrets = require "outlast.store.secrets"
local shapes = require "outlast.util.shapes"
local tables = require "outlast.util.tables"

local FORMAT = 1

--- What was submitted.
---@class outlast.CampaignSpec
---@field format integer
---@field id string in its jobs' names
---@field request string a digest of the test selection
---@field directory string
---@field shards integer
---@field handovers integer
---@field sbatch string[] options for every job
---@field gpus? integer for each job that runs tests
---@field options outlast.Options for the plan
---@field rounds outlast.Options[] for the shards: from the submission, and from each resume

--- The state that a task's jobs save for the next job.
---@class outlast.TaskNotes
---@field round integer the last round whose options the task has applied
---@field counted integer the round that `handovers` and `idle` are counted in
---@field handovers integer
---@field idle integer consecutive jobs that made no progress
---@field progress integer
---@field history { job: string, node: string, status: integer, ending: string }[]

---@type outlast.Shapes
local SHAPES = {
  Versioned = { format = "integer" },
  CampaignSpec = {
    id = "string", request = "string", directory = "string", shards = "integer",
    handovers = "integer", sbatch = "string[]", gpus = "integer?", options = "table",
    rounds = "table[]",
  },
  Notes = {
    round = "integer", counted = "integer", handovers = "integer", idle = "integer",
    progress = "integer", history = "Job[]",
  },
  Job = { job = "string", node = "string", status = "integer", ending = "string" },
}

---@class outlast.Campaign
---@field name string as the user gave it
---@field path string absolute
---@field spec outlast.CampaignSpec
local Campaign = {}
Campaign.__index = Campaign

--- The files that are written beside the merge, by format.
Campaign.REPORTS = { md = "report.md", html = "report.html", junit = "junit.xml" }

---@param name string
---@return boolean
function Campaign.is_at(name)
  return file.kind(name .. "/campaign.json") == "file"
end

---@param name string
---@param order table
---@return outlast.Campaign
function Campaign.new(name, order)
  local self = { name = name:match "^(.-[^/])/*$" or name, path = paths.absolute(name) }
  self.spec = tables.overlay({ format = FORMAT }, order)
  return setmetatable(self, Campaign)
end

---@param name string
---@return outlast.Campaign
function Campaign.open(name)
  local self = Campaign.new(name, {})
  local format = self:read("campaign.json", "Versioned").format
  if format ~= FORMAT then
    failure.raise("%s has format %s, which needs a later outlast: upgrade it", self.name, format)
  end
  self.spec = self:read("campaign.json", "CampaignSpec")
  return self
end

--- Opens a campaign to run or submit its jobs. The secrets in its options are restored.
---@param name string
---@return outlast.Campaign
function Campaign.open_restored(name)
  local self = Campaign.open(name)
  self.spec = private.restore(self, self.spec)
  secrets.learn_options(self.spec.options)
  return self
end

---@param name string
---@return string
function Campaign:file(name)
  return self.path .. "/" .. name
end

---@private
---@param name string
---@param kind string as in SHAPES
---@return any
function Campaign:read(name, kind)
  local path = self:file(name)
  local value = file.kind(path) and failure.within(path, json.decode, file.read(path))
  if shapes.mismatch(SHAPES, kind, value) then
    failure.raise("%s/%s is not what `outlast submit` writes", self.name, name)
  end
  return value
end

---@private
---@param name string
---@param value any
function Campaign:write(name, value)
  file.make_folder(paths.parent(self:file(name)))
  file.write(self:file(name), mask.hide_in_json(json.encode(value, true), true))
end

function Campaign:save()
  self:write("campaign.json", private.hide(self, self.spec))
end

---@return integer[] # of its shards
function Campaign:indices()
  local indices = {}
  for index = 1, self.spec.shards do
    indices[index] = index
  end
  return indices
end

--- The run folder of a shard or, with no index, of the plan.
---@param index? integer
---@return outlast.Folder
function Campaign:folder(index)
  return Folder.at(self.name .. (index and ("/shards/%d"):format(index) or "/plan"))
end

--- Each shard's tests. Nil until the plan's job has finished.
---@return string[][]?
function Campaign:parts()
  return self:read("parts.json", "string[][]?")
end

---@param parts string[][]
function Campaign:save_parts(parts)
  self:write("parts.json", parts)
end

---@param index? integer
---@return outlast.TaskNotes
function Campaign:notes(index)
  local none = { round = 0, counted = 0, handovers = 0, idle = 0, progress = 0, history = {} }
  return self:read(("tasks/%s.json"):format(index or "plan"), "Notes?") or none
end

---@param index? integer
---@param notes outlast.TaskNotes
function Campaign:save_notes(index, notes)
  self:write(("tasks/%s.json"):format(index or "plan"), notes)
end

--- The Slurm nodes that get no more jobs, each with the reason.
---@return table<string, string>
function Campaign:faulty_nodes()
  local folder, nodes = self:file "sick", json.object {}
  for _, name in ipairs(file.kind(folder) and file.list(folder) or {}) do
    local node = name:match "^(.*)%.%w+%.json$"
    if node then
      nodes[node] = self:read("sick/" .. name, "string?")
    end
  end
  return nodes
end

---@param node string
---@param index? integer the task that found the fault
---@param why string
function Campaign:mark_faulty(node, index, why)
  self:write(("sick/%s.%s.json"):format(node, index or "plan"), why)
end

function Campaign:clear_faulty_nodes()
  file.remove(self:file "sick")
end

--- Whether there is a merge, and no shard has been resumed by hand since.
---@return boolean
function Campaign:is_merged()
  local function written(folder)
    return (file.facts(folder .. "/journal.jsonl") or {}).time
  end
  local merged = written(self:file "merged")
  return merged ~= nil
    and not tables.any(self:sources(), function(name)
      return (written(name) or 0) > merged
    end)
end

--- Removes the merge and its reports, which are out of date once a shard has a new verdict.
function Campaign:remove_merge()
  for _, name in pairs(tables.overlay(Campaign.REPORTS, { "merged" })) do
    file.remove(self:file(name))
  end
end

--- The plan has every test as missed, so a lost shard does not reduce the totals.
---@return string[] run folders
function Campaign:sources()
  local names = {}
  for index = 0, self.spec.shards do
    local folder = self:folder(index > 0 and index or nil)
    names[#names + 1] = folder:has_run() and folder.name or nil
  end
  return names
end

return Campaign
