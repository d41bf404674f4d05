--- Generates repro.sh: its steps, and for each launch a function that sets their environment.
local adapters = require "outlast.policy.adapter"
local cases = require "outlast.query.cases"
local environment = require "outlast.util.environment"
local frameworks = require "outlast.policy.frameworks"
local paths = require "outlast.util.paths"
local programs = require "outlast.policy.programs"
local pytest = require "outlast.engine.workers.pytest"
local python_files = require "outlast.engine.workers.python_files"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local variants = require "outlast.model.variants"
local visibility = require "outlast.model.visibility"
local words = require "outlast.util.words"

local repro = {}

--- The folder that the bundle's reader will have a copy of.
---@param setup outlast.LaunchSetup
---@return string
function repro.checkout_of(setup)
  local survey = setup.survey --[[@as outlast.Survey]]
  local root, directory = survey.root, setup.run.directory
  if survey.checkout then
    return paths.contains(survey.checkout, root) and survey.checkout or root
  end
  return directory ~= "/" and paths.contains(directory, root) and directory or root
end

--- One word for bash, in which paths that begin with `from` begin with a variable instead.
---@param text string
---@param from string
---@param variable string
---@return string
local function relocated(text, from, variable)
  local pieces, done, pattern = {}, 1, "()" .. from:gsub("%p", "%%%0") .. "()"
  for first, after in text:gmatch(pattern) do
    local opens, closes = text:sub(first - 1, first - 1), text:sub(after, after)
    if (first == 1 or opens:find "[=:,%s]") and closes:find "^[/:,%s]?$" then
      pieces[#pieces + 1] = first > done and words.quote(text:sub(done, first - 1)) or nil
      pieces[#pieces + 1], done = ('"$%s"'):format(variable), after
    end
  end
  pieces[#pieces + 1] = (done <= #text or done == 1) and words.quote(text:sub(done)) or nil
  return table.concat(pieces)
end

--- For the launcher: "-GLOB" unsets, and "=NAME=VALUE" sets.
---@param setup outlast.LaunchSetup
---@return string[] changes
---@return string[] secrets variables that keep the value that the bundle's reader has exported
function repro.changes_of(setup)
  local cleared, secrets = tables.join(environment.RELEVANT, visibility.VARIABLES, setup.unset), {}
  local changes = tables.map(cleared, function(glob)
    return "-" .. glob
  end)
  local consulted = tables.overlay((setup.survey or {}).consulted or {})
  for _, name in ipairs(setup.unset) do
    consulted[name] = nil
  end
  for name, value in tables.sorted(tables.overlay(consulted, setup.environment)) do
    if not value then
      changes[#changes + 1] = "-" .. name
    elseif environment.is_hidden(value) then
      secrets[#secrets + 1] = name
    else
      changes[#changes + 1] = ("=%s=%s"):format(name, value)
    end
  end
  return changes, secrets
end

--- The options that make plain pytest use the run's root and ini file, and run as under outlast.
---@param setup outlast.LaunchSetup
---@return string[]
local function options_of(setup)
  local survey, frozen = setup.survey, {} ---@cast survey outlast.Survey
  local surveyed = ((survey.arguments or {})[1] or ""):match "^%-%-rootdir=(.*)"
  for index = 1, surveyed == survey.root and 4 or 0 do -- An arm can have a root of its own.
    frozen[index] = survey.arguments[index]
  end
  local timeout = setup.timeouts.test
  return tables.join(pytest.standalone_options(setup.run, survey), frozen, {
    "--capture=no",
    "--maxfail=0",
    timeout and ("--override-ini=faulthandler_timeout=%g"):format(timeout),
  })
end

--- For each framework: the arguments that follow a program's own, to list it and to run the cases
--- in the file $filter, and the texts that show a pass and a skip.
local FRAMEWORKS = {
  gtest = {
    listing = "--gtest_list_tests",
    testing = '--gtest_filter= --gtest_flagfile="$filter" --gtest_color=no',
    proof = "[  PASSED  ] 1 test",
    skip_text = ": Skipped",
  },
  catch2 = {
    listing = "--list-tags",
    testing = '--order decl -f "$filter"',
    proof = "All tests passed",
    skip_text = ": SKIPPED:",
  },
  ctest = {
    listing = "--show-only",
    testing = '--no-tests=error --verbose -R "$(cat "$filter")"',
    proof = "100% tests passed",
    skip_text = "The following tests did not run",
  },
}

--- The lines that build an adapter's commands from $file and $case.
---@param adapter outlast.AdapterRecord
---@param own { arguments: string[], skip_text: string? }
---@param word fun(text: string): string
---@return string[]
local function adapter_lines(adapter, own, word)
  local framework, arguments = FRAMEWORKS[adapter.framework], own.arguments
  local function variable(name)
    return ('"$%s"'):format(name == "file" and adapter.framework == "ctest" and "root" or name)
  end
  local function expand(template, more)
    local expanded = {}
    for _, each in ipairs(template) do
      if each == "{arguments}" then
        expanded = tables.join(expanded, tables.map(arguments, word))
      else
        expanded[#expanded + 1] = each == "" and "''" or adapters.substitute(each, variable, word)
      end
    end
    return table.concat(tables.join(expanded, { more }), " ")
  end
  if framework then
    local is_ctest = adapter.framework == "ctest"
    arguments = is_ctest and {} or frameworks.arguments(adapter.framework, arguments, false)
  end
  local facts = framework or adapter
  return {
    ("    runner=run_cases skip_status=%s"):format(words.quote(tostring(adapter.skip_status))),
    ("    framework=%s"):format(framework and adapter.framework or "''"),
    ("    skip_texts=(%s)"):format(
      words.command(tables.join({ facts.skip_text }, { own.skip_text }))
    ),
    ("    unjudged=%s"):format(adapter.judges and not adapter.proof and "1" or "''"),
    ("    listing() { words=(%s) proof=''; }"):format(
      expand(adapter.list or adapter.run, framework and framework.listing)
    ),
    ("    testing() { words=(%s) proof=%s; }"):format(
      expand(adapter.run, framework and framework.testing),
      expand { facts.proof or "" }
    ),
  }
end

---@param setup outlast.LaunchSetup
---@param node string
local function program_settings(setup, node)
  return programs.settings(setup.programs, test_ids.suite_of(node), setup.run.pytest_args or {})
end

--- What a step's file is run with, in addition to its launch's setup.
---@param step outlast.ReproStep
---@return string key equal for steps with equal settings
---@return table<string, string|false> env of its variant
---@return string[] script its directory and its arguments, if the file is run as a script
local function file_settings(step)
  local setup, node = step.setup, step.case.result.node
  local root = (setup.survey --[[@as outlast.Survey]]).root
  local variant, env = variants.of(setup.variants or {}, node)
  local script = pytest.script_of(setup, test_ids.suite_of(node), root)
  local part = variant and variants.part_of(setup.variants, node)
  if setup.run.adapter then
    local name = test_ids.suite_of(node):match "[^/]*$"
    part = (setup.programs or {})[name] and name
    env = program_settings(setup, node).env --[[@as table<string, string|false>]]
    for _, variable in ipairs(setup.run.adapter.framework and frameworks.UNSET or {}) do
      env[variable] = false
    end
  end
  local sample = step.is_least and step.explanation.sample
  env =
    tables.overlay(env, { PYTORCH_OPINFO_SAMPLE_INPUT_INDEX = sample and tostring(sample) or nil })
  local how = script and tables.join({ script.directory or "." }, script.arguments) or {}
  return ("%p %s %s %s"):format(setup, part, script ~= nil, sample or nil), env, how
end

---@param name string
---@param step outlast.ReproStep the first that needs it
---@return string
local function define(name, step)
  local setup, _, env, script = step.setup, file_settings(step)
  local checkout = repro.checkout_of(setup)
  local function word(text)
    return relocated(text, checkout, "checkout")
  end
  local function array(list)
    local indent = list[1] and "\n        " or ""
    return ("(%s%s\n    )"):format(indent, table.concat(tables.map(list, word), indent))
  end
  local changes, secrets = repro.changes_of(setup)
  for variable, value in tables.sorted(env) do
    if not value then -- the run's record may have it
      changes = tables.without(changes, function(change)
        return change:sub(1, #variable + 2) == "=" .. variable .. "="
      end)
    end
    if not (value and environment.is_hidden(value)) then
      changes[#changes + 1] = value and ("=%s=%s"):format(variable, value) or "-" .. variable
    end
  end
  local untracked = {}
  for path, packed in tables.sorted(setup.untracked or {}) do
    untracked = tables.join(untracked, { path, packed })
  end
  local code = setup.python_startup and python_files.sitecustomize_source(setup.python_startup)
  local adapter = setup.run.adapter
  local running = adapter
      and adapter_lines(adapter, program_settings(setup, step.case.result.node), word)
    or {
      "    runner=run_pytest interpreter=" .. words.quote(setup.python.path),
      "    startup=" .. words.quote(code or ""),
      "    script=" .. array(script),
      "    options=" .. array(options_of(setup)),
    }
  return table.concat({
    name .. "() {",
    "    checkout=$given",
    "    [[ -n $checkout ]] || checkout=" .. words.quote(checkout),
    "    root=" .. word(setup.survey.root),
    "    directory=" .. word(setup.run.directory),
    "    pins=" .. words.quote(table.concat(setup.pin or {}, " ")),
    "    changes=" .. array(changes),
    "    secrets=" .. array(secrets),
    "    untracked=" .. array(untracked),
    table.concat(running, "\n"),
    "}\n",
  }, "\n")
end

--- The tests that a step runs before its own.
---@param step outlast.ReproStep
---@return any key equal for steps of which one has the first of the other's tests
---@return integer count
local function earlier_tests(step)
  if step.is_least then
    return step, #(step.explanation.culprits or {})
  end
  return step.case.process, step.case.position
end

--- Each process's tests are written once, however many steps begin with some of them.
---@param steps outlast.ReproStep[]
---@return string[] definitions
---@return table<any, string?> names of the arrays, by the key of `earlier_tests`
local function define_processes(steps)
  local definitions, names, needed = {}, {}, {}
  for _, step in ipairs(steps) do
    local process, count = earlier_tests(step)
    needed[process] = math.max(needed[process] or 0, count)
  end
  for _, step in ipairs(steps) do
    local process, tests = earlier_tests(step), {}
    if needed[process] > 0 and not names[process] then
      for position = 1, needed[process] do
        local node = step.is_least and step.explanation.culprits[position]
          or cases.predecessor(step.case, position)
        local id = variants.plain_id(step.setup.variants or {}, node)
        tests[position] = ("    %s\n"):format(words.quote(id))
      end
      names[process] = "process_" .. #definitions + 1
      definitions[#definitions + 1] = ("%s=(\n%s)\n"):format(names[process], table.concat(tests))
    end
  end
  return definitions, names
end

---@param steps outlast.ReproStep[]
---@return string
function repro.script(steps)
  local functions, calls, arrays, names = {}, {}, define_processes(steps)
  for index, step in ipairs(steps) do
    local key, case = file_settings(step), step.case
    if not names[key] then
      names[key] = "setup_" .. #functions + 1
      functions[#functions + 1] = define(names[key], step)
    end
    local process, earlier = earlier_tests(step)
    local shown = words.line(case.result.node)
    local node = variants.plain_id(step.setup.variants or {}, case.result.node)
    calls[index] = ("step %d %s %s %d %d %s %s %d \\\n    %s%s"):format(
      step.number,
      step.kind,
      names[key],
      step.gpus,
      step.seconds,
      words.quote(words.line(step.expected)),
      names[process] or "none",
      earlier,
      words.quote(node),
      shown ~= node and " " .. words.quote(shown) or ""
    )
  end
  local files = system.embedded "lua/outlast/features/bundle"
  local parts = {
    steps = table.concat(tables.join(functions, arrays, calls), "\n"),
    count = #steps,
    launcher = files["launcher.py"],
    driver = files["driver.py"]:gsub("from (outlast_%l+) import[^\n]*\n", function(module)
      return system.embedded("src/pytest")[module .. ".py"]
    end),
  }
  return (files["repro.sh"]:gsub("{{(%l+)}}", parts))
end

return repro
