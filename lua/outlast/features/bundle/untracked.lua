--- The files that a bundle's steps need and that git does not track, so no engineer has them.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local paths = require "outlast.util.paths"
local say = require "outlast.util.say"
local secrets = require "outlast.store.secrets"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local text = require "outlast.core.text"
local words = require "outlast.util.words"

local untracked = {}

local LARGEST = 16 << 20

--- A journal may come from anywhere. It gets to name only a file whose contents it knows.
local SHORTEST_DIGEST = 12

--- A test's file, the conftests above it and the ini file, from the root.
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
---@return string? why there are none
local function read(survey, name)
  local path, digest = paths.absolute(name, survey.root), survey.untracked[name]
  if not paths.contains(survey.root, path) then
    return nil, "it is outside the tests' root"
  elseif not paths.is_regular(path) then
    return nil, "it is no longer there"
  elseif file.facts(file.real_path(path) or path).size > LARGEST then
    return nil, "it is larger than " .. words.bytes(LARGEST)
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
local function add(contents, survey, name)
  local source, why = read(survey, name)
  if not source then
    contents:leave_out("untracked/" .. name, "git does not track it, and " .. why)
    say("warning: git does not track %s, and %s: send it with the bundle", name, why)
    return false
  end
  secrets.learn_file(name, source)
  local folder = words.slug(survey.untracked[name])
  return contents:add_source(("untracked/%s/%s"):format(folder, name:match "[^/]*$"), source)
end

--- Adds them, and sets `untracked` in each step's setup: their names in the bundle, by their paths
--- from the root.
---@param contents outlast.Contents
---@param generated outlast.GeneratedFiles
function untracked.gather(contents, generated)
  local added, programs = {}, {}
  for _, step in ipairs(generated.steps) do
    local setup = step.setup
    local survey = setup.survey --[[@as outlast.Survey]]
    setup.untracked = setup.untracked or {}
    local suite = test_ids.suite_of(step.case.result.node)
    programs[suite] = setup.run.adapter and true or programs[suite]
    for _, name in ipairs(needed_by(survey, suite)) do
      local digest = (survey.untracked or {})[name]
      if digest then
        local key = name .. "\0" .. digest
        if added[key] == nil then
          added[key] = add(contents, survey, name)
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

return untracked
