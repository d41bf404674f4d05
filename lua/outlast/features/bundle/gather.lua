--- Adding what a run folder holds to a bundle's contents.
local Contents = require "outlast.features.bundle.contents"
local Folder = require "outlast.store.folder"
local core_dumps = require "outlast.store.core_dumps"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local gather = {}

local RANK = Contents.RANK

---@param path string
---@return any
local function is_draft(path)
  return path:find "%.part$"
end

--- A folder of evidence, with a note of each command that went wrong.
---@param contents outlast.Contents
---@param name string
---@param path string
---@param base string
function gather.evidence(contents, name, path, base)
  contents:add_tree(name, path, base, RANK.evidence, is_draft)
  local _, taken = failure.catch(function()
    return (file.facts(path .. "/taken.json") or {}).kind == "file"
      and json.decode(file.read(path .. "/taken.json"))
  end)
  local problems = type(taken) == "table" and taken.problems
  for command, problem in tables.sorted(type(problems) == "table" and problems or {}) do
    contents:leave_out(("%s/command-%s.txt"):format(name, command), tostring(problem))
  end
end

--- A core comes from its folder alone, and its rerun's own files stay behind.
---@param contents outlast.Contents
---@param prefix string
---@param folder outlast.Folder
---@param chosen? table<string, true?> signatures, unless all are
local function add_cores(contents, prefix, folder, chosen)
  for _, try in ipairs(core_dumps.read_index(folder).tried) do
    for _, inner in ipairs(contents:names_in(prefix .. try.folder, folder:file(try.folder))) do
      local name = try.folder .. "/" .. inner
      local is_file = file.kind(folder:file(name)) == "file"
      if is_file and chosen and not chosen[try.signature] then
        contents:leave_out(prefix .. name, "no test with its signature was chosen")
      elseif is_file then
        local rank = inner:find "%.backtrace%.txt$" and RANK.evidence or RANK.cores
        contents:add_file(prefix .. name, folder:file(name), folder.path, rank)
      end
    end
  end
end

---@param generated outlast.GeneratedFiles
---@return table<string, true?>?
local function chosen_signatures(generated)
  local chosen = {}
  for _, group in ipairs(generated.groups) do
    for _, case in ipairs(group.cases) do
      chosen[case.result.signature or case.result.signals[1] or ""] = true
    end
  end
  return generated.choice and chosen
end

--- All of a run's but its journal and its outputs.
---@param contents outlast.Contents
---@param prefix string
---@param folder outlast.Folder
---@param generated outlast.GeneratedFiles
function gather.surroundings(contents, prefix, folder, generated)
  for _, name in ipairs { "stop.json", "frozen", "cores/cores.json" } do
    contents:add_tree(prefix .. name, folder:file(name), folder.path, RANK.examples, is_draft)
  end
  for _, inner in ipairs(contents:names_in(prefix .. "evidence", folder:file "evidence")) do
    local name = "evidence/" .. inner
    if not is_draft(name) then
      gather.evidence(contents, prefix .. name, folder:file(name), folder.path)
    end
  end
  add_cores(contents, prefix, folder, chosen_signatures(generated))
end

--- The same of the runs that went into a merge, where they are still to be found.
---@param contents outlast.Contents
---@param all outlast.Setups[]
---@param generated outlast.GeneratedFiles
---@return table<integer, string?> prefixes
function gather.runs(contents, all, generated)
  local prefixes = {}
  for index, each in ipairs(all) do
    local stem = words.slug((each.folder or "run"):match "[^/]*$")
    local prefix, folder =
      ("runs/%d-%s/"):format(index, stem), each.folder and Folder.at(each.folder)
    if folder and (folder:first_record() or {}).time == each.run.time then
      prefixes[index] = prefix
      gather.surroundings(contents, prefix, folder, generated)
    else
      contents:leave_out(prefix, "the run is no longer where it was merged from, with its evidence")
    end
  end
  return prefixes
end

--- What the steps are about ranks first, and then any other failure's.
---@param contents outlast.Contents
---@param folder outlast.Folder
---@param generated outlast.GeneratedFiles
function gather.outputs(contents, folder, generated)
  local ranks, ranked = {}, {}
  local function rank(name, given)
    ranks[name or ""] = math.min(ranks[name] or given, given)
  end
  for _, group in ipairs(generated.groups) do
    for _, case in ipairs(group.cases) do
      for _, name in ipairs(case.outputs) do
        rank(name, RANK.failures)
      end
      for position = (ranked[case.process] or 0) + 1, case.position do
        rank(case.process[position].output, RANK.others)
        ranked[case.process] = position
      end
    end
  end
  for _, step in ipairs(generated.steps) do
    rank(step.is_example and (step.case.attempt or step.case.result).output, RANK.examples)
  end
  for _, incident in ipairs(generated.results:all "incident") do
    rank(incident.output, RANK.evidence)
  end
  for _, inner in ipairs(contents:names_in("output", folder:file "output")) do
    local name = "output/" .. inner
    if generated.choice and not ranks[name] then
      contents:leave_out(
        name,
        "its test was not chosen",
        (file.facts(folder:file(name)) or {}).size
      )
    elseif not is_draft(name) then
      contents:add_file(name, folder:file(name), folder.path, ranks[name] or RANK.others)
    end
  end
end

return gather
