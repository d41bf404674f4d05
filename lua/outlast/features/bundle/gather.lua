--- Adds a run's files to a bundle's contents: its folder, and test files that git does not track.
local Contents = require "outlast.features.bundle.contents"
local Folder = require "outlast.store.folder"
local cases = require "outlast.query.cases"
local core_dumps = require "outlast.store.core_dumps"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local paths = require "outlast.util.paths"
local say = require "outlast.util.say"
local secrets = require "outlast.store.secrets"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local text = require "outlast.core.text"
local words = require "outlast.util.words"

local gather = {}

local RANK = Contents.RANK

local LARGEST_UNTRACKED = 16 << 20

--- A journal is not trusted, so it can only name a file whose contents it proves that it knows.
local SHORTEST_DIGEST = 12

---@param path string
---@return any
local function is_temporary(path)
  return path:find "%.part$"
end

--- Adds a folder of evidence, and records each command that failed as left out.
---@param contents outlast.Contents
---@param name string
---@param path string
---@param base string
function gather.evidence(contents, name, path, base)
  contents:add_tree(name, path, base, RANK.evidence, is_temporary)
  local _, taken = failure.catch(function()
    return (file.facts(path .. "/taken.json") or {}).kind == "file"
      and json.decode(file.read(path .. "/taken.json"))
  end)
  local problems = type(taken) == "table" and taken.problems
  for command, problem in tables.sorted(type(problems) == "table" and problems or {}) do
    contents:leave_out(("%s/command-%s.txt"):format(name, command), tostring(problem))
  end
end

--- Adds only the files directly in each try's folder, and not the run folder of its rerun.
---@param contents outlast.Contents
---@param prefix string
---@param folder outlast.Folder
---@param chosen? table<string, true?> causes and signatures; nil for all
local function add_cores(contents, prefix, folder, chosen)
  for _, try in ipairs(core_dumps.read_index(folder).tried) do
    for _, inner in ipairs(contents:names_in(prefix .. try.folder, folder:file(try.folder))) do
      local name = try.folder .. "/" .. inner
      local is_file = file.kind(folder:file(name)) == "file"
      if is_file and chosen and not chosen[try.cause_id or try.signature] then
        contents:leave_out(prefix .. name, "no test with its cause was chosen")
      elseif is_file then
        local rank = inner:find "%.backtrace%.txt$" and RANK.evidence or RANK.cores
        contents:add_file(prefix .. name, folder:file(name), folder.path, rank)
      end
    end
  end
end

---@param generated outlast.GeneratedFiles
---@return table<string, true?>?
local function chosen_causes(generated)
  local chosen = {}
  for _, group in ipairs(generated.groups) do
    chosen[group.id] = true
    for _, case in ipairs(group.cases) do
      chosen[case.result.signature or case.result.signals[1] or ""] = true
    end
  end
  return generated.choice and chosen
end

--- Adds a run folder's files, except for its journal and outputs.
---@param contents outlast.Contents
---@param prefix string
---@param folder outlast.Folder
---@param generated outlast.GeneratedFiles
function gather.run_files(contents, prefix, folder, generated)
  for _, name in ipairs { "stop.json", "frozen", "cores/cores.json" } do
    contents:add_tree(prefix .. name, folder:file(name), folder.path, RANK.examples, is_temporary)
  end
  for _, inner in ipairs(contents:names_in(prefix .. "evidence", folder:file "evidence")) do
    local name = "evidence/" .. inner
    if not is_temporary(name) then
      gather.evidence(contents, prefix .. name, folder:file(name), folder.path)
    end
  end
  add_cores(contents, prefix, folder, chosen_causes(generated))
end

--- Calls `run_files` for each run of a merge whose folder still exists.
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
      gather.run_files(contents, prefix, folder, generated)
    else
      contents:leave_out(prefix, "the run is no longer where it was merged from, with its evidence")
    end
  end
  return prefixes
end

--- Adds the tests' outputs. The examples' outputs have priority, and then those of other failures.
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
        local _, output = cases.predecessor(case, position)
        rank(output, RANK.others)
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
      local size = (file.facts(folder:file(name)) or {}).size
      contents:leave_out(name, "its test was not chosen", size)
    elseif not is_temporary(name) then
      contents:add_file(name, folder:file(name), folder.path, ranks[name] or RANK.others)
    end
  end
end

--- A test's file, the conftests above it and the ini file, relative to the root.
---@param survey outlast.Survey
---@param suite string
---@return string[]
local function needed_by(survey, suite)
  local names, ini = { suite, "conftest.py" }, (survey.arguments or {})[4]
  for after in suite:gmatch "/()" do
    names[#names + 1] = suite:sub(1, after - 1) .. "conftest.py"
  end
  names[#names + 1] = ini and paths.relative(paths.absolute(ini, survey.root), survey.root)
  return names
end

---@param survey outlast.Survey
---@param name string
---@return string? contents
---@return string? why it cannot be packed
local function read_untracked(survey, name)
  local path, digest = paths.absolute(name, survey.root), survey.untracked[name]
  if not paths.contains(survey.root, path) then
    return nil, "it is outside the tests' root"
  elseif not paths.is_regular(path) then
    return nil, "it is no longer there"
  elseif file.facts(file.real_path(path) or path).size > LARGEST_UNTRACKED then
    return nil, "it is larger than " .. words.bytes(LARGEST_UNTRACKED)
  end
  local problem, contents = failure.catch(file.read, path)
  if problem then
    return nil, problem.message
  elseif #digest < SHORTEST_DIGEST or text.sha256(contents):sub(1, #digest) ~= digest then
    return nil, "it has changed since the run"
  end
  return contents
end

---@param contents outlast.Contents
---@param survey outlast.Survey
---@param name string
---@return string|false # its name in the bundle
local function add_untracked(contents, survey, name)
  local source, why = read_untracked(survey, name)
  if not source then
    contents:leave_out("untracked/" .. name, "git does not track it, and " .. why)
    say("warning: git does not track %s, and %s: send it with the bundle", name, why)
    return false
  end
  secrets.learn_file(name, source)
  local folder = words.slug(survey.untracked[name])
  return contents:add_source(("untracked/%s/%s"):format(folder, name:match "[^/]*$"), source)
end

--- Adds the files that the steps need and git does not track, which the bundle's reader lacks. Sets
--- `untracked` in each step's setup: their names in the bundle, by their paths from the root.
---@param contents outlast.Contents
---@param generated outlast.GeneratedFiles
function gather.untracked(contents, generated)
  local added, programs, seen = {}, {}, {}
  for _, step in ipairs(generated.steps) do
    local setup = step.setup
    local survey = setup.survey --[[@as outlast.Survey]]
    setup.untracked = setup.untracked or {}
    local suite = test_ids.suite_of(step.case.result.node)
    programs[suite] = setup.run.adapter and true or programs[suite]
    local key_of_suite = ("%p %s"):format(setup, suite)
    local names = not seen[key_of_suite] and needed_by(survey, suite) or {}
    seen[key_of_suite] = true
    for _, name in ipairs(names) do
      local digest = (survey.untracked or {})[name]
      if digest then
        local key = name .. "\0" .. digest
        if added[key] == nil then
          added[key] = add_untracked(contents, survey, name)
        end
        setup.untracked[name] = added[key] or nil
      end
    end
  end
  if next(programs) then
    local warning = "warning: the steps need these programs, which only `bundle.files` packs: %s"
    say(warning, words.some(tables.keys(programs), 10))
  end
end

return gather
