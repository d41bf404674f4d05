--- The flags that commands share. Each is also an option of the Lua API, with `_` for `-`.
local tables = require "outlast.util.tables"

local specs = {}

-- A converter returns the value (nil if the word is invalid), and a description of valid words.

---@param least integer
---@return fun(word: string): integer?, string
local function whole(least)
  return function(word)
    local number = math.tointeger(tonumber(word:match "^%d+$"))
    return number and number >= least and number or nil, "a whole number from " .. least
  end
end

---@param word string
---@return number?, string
local function seconds(word)
  local number = tonumber(word) or 0
  return number >= 0.001 and number < math.huge and number or nil, "a number of seconds above 0"
end

---@param word string
---@return number?, string
local function confidence(word)
  local number = tonumber(word) or 0
  return number >= 0.5 and number <= 0.999999 and number or nil, "a number from 0.5 to 0.999999"
end

---@param word string
---@return outlast.Shard?, string
local function shard(word)
  local index, count = word:match "^(%d+)/(%d+)$"
  index, count = math.tointeger(tonumber(index)) or 0, math.tointeger(tonumber(count)) or 0
  local valid = index >= 1 and index <= count
  return valid and { index = index, count = count } or nil, "I/N with I from 1 to N, such as 2/8"
end

---@param word string
---@return table?, string
local function assignment(word)
  local name, value = word:match "^([^=]+)=(.*)$"
  return name and { [name] = value }, "NAME=VALUE"
end

---@param name string
---@return table
local function removal(name)
  return { [name] = false }
end

---@param word string
---@return string?, string
local function gpu_list(word)
  local seen, valid = {}, true
  for token in (word .. ","):gmatch "%s*([^,]-)%s*," do
    local is_gpu = token:find "^%d+$" or token:upper():find "^GPU%-%x+$"
    valid = valid and is_gpu ~= nil and not seen[token]
    seen[token] = true
  end
  return valid and word or nil, "indices or UUIDs with commas between, each once, such as 0,2"
end

--- --env and --unset build one table, so the later of the two wins.
local function set_variable(arguments, _, variable)
  arguments.env = tables.overlay(arguments.env or {}, variable)
end

---@class outlast.FlagSpec
---@field [1] string the flag, and the name of its value if it takes one
---@field [2] string its help
---@field repeatable? boolean
---@field convert? function
---@field choices? string[]
---@field action? function
---@field runs_only? boolean experiments and bisections do not take it: a trial is one process
---@field local_only? boolean `submit` does not take it

---@type outlast.FlagSpec
specs.only = {
  "--only WHICH",
  "A comma list of states, reasons, signal names, signatures, causes, flaky, bad or not-known.",
}

local REGEX = { "--regex RE", "Run only the IDs that match this regular expression." }
local INCLUDE_EXCLUDED = { "--include-excluded", "Run excluded and quarantined tests too." }

local SHARD = {
  "--shard I/N",
  "Run the Ith of N parts, by a fixed hash of the ID.",
  convert = shard,
  runs_only = true,
  local_only = true,
}

--- These flags define the tests of a run, and so cannot change on a resume.
---@type outlast.FlagSpec[]
specs.selecting = {
  {
    "--select FILE",
    "Run only the IDs or files listed: text with # comments, or CSV with a test_name column.",
    repeatable = true,
  },
  REGEX,
  SHARD,
}

---@type outlast.FlagSpec
specs.adapter = {
  "--adapter NAME|FILE",
  "What the targets are: pytest (the default), gtest, catch2, ctest, command, or an adapter's "
    .. "Lua file.",
}

---@type outlast.FlagSpec[]
specs.excluding = {
  { "--exclude FILE", "Leave out the IDs or files listed. They are not bad.", repeatable = true },
  { "--defer FILE", "Postpone the IDs or files listed.", repeatable = true, runs_only = true },
  INCLUDE_EXCLUDED,
  { "--include-deferred", "Run the tests that an earlier launch deferred.", runs_only = true },
  {
    "--allow-known",
    "Exit 0 if every bad result is a known issue of the policy, with the cause that it names.",
    runs_only = true,
  },
  { "--collect-only", "Print the IDs that would run, and run none.", local_only = true },
}

---@type outlast.FlagSpec
specs.durations = {
  "--durations SOURCE",
  "Use an earlier run's durations to run long files first, and to estimate the time left.",
  repeatable = true,
}

--- The flags that choose the tests of a new run, and their order.
specs.what = tables.join(specs.selecting, specs.excluding, { specs.durations })

---@type outlast.FlagSpec[]
local ENVIRONMENT = {
  { "--python PATH", "The interpreter that has pytest (python3 on PATH)." },
  { "--policy NAME|FILE", "Apply a policy; later ones win.", repeatable = true },
  {
    "--env K=V",
    "Set a variable for the tests.",
    repeatable = true,
    convert = assignment,
    action = set_variable,
  },
  {
    "--unset K",
    "Unset a variable for the tests.",
    repeatable = true,
    convert = removal,
    action = set_variable,
  },
}

---@type outlast.FlagSpec[]
local WORKERS = {
  {
    "--batch-mode file|shard|test",
    "Start a process for each file, shard or test (file).",
    choices = { "file", "shard", "test" },
    runs_only = true,
  },
  {
    "--shard-size N",
    "Tests in a process, with --batch-mode shard (100).",
    convert = whole(1),
    runs_only = true,
  },
  {
    "--start auto|cold",
    "Start standby workers in advance, or start each worker when it is needed (auto).",
    choices = { "auto", "cold" },
  },
  {
    "--fresh-caches",
    "Start the policy's compile caches empty, in the run folder.",
    runs_only = true,
  },
}

---@type outlast.FlagSpec
local IMAGE = { "--image NAME", "The container image that the tests run in. Bundles record it." }

specs.how = tables.join(ENVIRONMENT, WORKERS, { IMAGE })

---@type outlast.FlagSpec[]
local GPUS = {
  { "--num-gpus N", "Use the first N GPUs (all).", convert = whole(1) },
  {
    "--gpus LIST",
    "Use these GPUs, counted from 0 among the visible ones.",
    convert = gpu_list,
    local_only = true,
  },
  { "--share-gpus", "Use a GPU even though other processes are using it." },
  { "--hip-library PATH", "The libamdhip64 to probe with (the one that the tests would load)." },
}

---@type outlast.FlagSpec[]
specs.where = tables.join(
  { { "--jobs N", "Workers at a time, in total (one for each GPU, or 1).", convert = whole(1) } },
  GPUS,
  { { "--no-gpu", "Run on the CPU, and hide any AMD GPU from the tests." } }
)

---@type outlast.FlagSpec[]
specs.probing = tables.join(
  { { "--timeout S", "The time limit for the probe of one GPU (60).", convert = seconds } },
  GPUS,
  ENVIRONMENT
)

---@type outlast.FlagSpec[]
specs.limits = {
  {
    "--retry-attempts N",
    "Retries of a bad test, in fresh processes (2).",
    convert = whole(0),
    runs_only = true,
  },
  { "--per-test-timeout S", "Limit for one attempt, with its fixtures (300).", convert = seconds },
  {
    "--per-file-timeout S",
    "Limit for the tests of one process; the remaining tests run in another (43200).",
    convert = seconds,
    runs_only = true,
  },
  { "--startup-timeout S", "Limit for a worker to start and collect (600).", convert = seconds },
  {
    "--stop-on-failure",
    "Stop at the first test that is still bad after its retries.",
    runs_only = true,
  },
  { "--no-stop RULE", "Turn off a stop rule, such as aborts or timeouts.", repeatable = true },
}

--- The flags that name the folder of a new run.
---@param name string what the help calls that folder
---@return outlast.FlagSpec[]
function specs.output(name)
  return {
    { "--out " .. name, "The folder to write, which must be new or empty (outlast-DATE-TIME)." },
    { "--resume", ("Continue %s if it exists; otherwise start it."):format(name) },
  }
end

---@type outlast.FlagSpec
specs.directory = {
  "--directory DIR",
  "The folder that takes the place of the earlier run's working directory, as for a bundle.",
}

---@type outlast.FlagSpec
specs.until_settled = {
  "--until-settled",
  "Repeat the missed tests, even after a stop, until none is left or a round makes no progress.",
}

---@type outlast.FlagSpec[]
specs.arms = {
  {
    "--vary K=V,V",
    "One arm for each value of a variable; `unset` removes it. The first is the baseline.",
    repeatable = true,
  },
  { "--shrink", "Find which of the variables that differ between two arms cause the failures." },
  { "--good FILE", "An environment that works, as `env` prints it, or a run. Implies --shrink." },
  { "--bad FILE", "An environment that fails, in the same form." },
}

---@type outlast.FlagSpec[]
specs.sampling = {
  { "--from RUN", "Take the tests, by --only, and the settings of an earlier run or a merge." },
  specs.only,
  specs.directory,
  { "--sample N", "Use N of the tests, drawn at random.", convert = whole(1) },
  { "--trials N", "Trials for each test and arm (20).", convert = whole(1) },
  { "--seed N", "The seed for the sample and the order of the trials (1).", convert = whole(0) },
}

---@type outlast.FlagSpec[]
specs.bisecting = {
  { "--node ID", "The test that failed." },
  { "--builds FILE", "Search these builds: one on each line, from the oldest to the newest." },
  { "--git GOOD..BAD", "Search these commits, in a copy of the repository." },
  { "--install COMMAND", "Run by sh -c to install each build, which is in $OUTLAST_BUILD." },
  { "--install-timeout SECONDS", "Pass over a build after this long (21600).", convert = seconds },
  { "--confidence P", "How sure to be of the first bad build (0.99).", convert = confidence },
  {
    "--trials N",
    "The most trials to spend on reproducing the failure (20, or 50 over builds).",
    convert = whole(1),
  },
  INCLUDE_EXCLUDED,
}

---@type outlast.FlagSpec
specs.budget = {
  "--budget SECONDS",
  "For an explanation: start no trial that would end later than this, over all launches.",
  convert = seconds,
}

---@type outlast.FlagSpec[]
specs.explaining = {
  specs.only,
  { "--node ID", "Explain this test's failure, with this test.", repeatable = true },
  specs.budget,
  specs.directory,
  INCLUDE_EXCLUDED,
}

---@type outlast.FlagSpec
specs.include_wedges = {
  "--include-wedges",
  "For an audit: also try the entries that wedged or lost a GPU or the host, last and alone.",
}

---@type outlast.FlagSpec[]
specs.auditing = {
  {
    "--exclude FILE",
    "A list to audit: IDs, PyTorch's disabled tests, a -k expression or --deselect arguments.",
    repeatable = true,
  },
  {
    "--trials N",
    "How often a test must pass to count as fixed (20, or 60 if its entry is flaky).",
    convert = whole(1),
  },
  specs.include_wedges,
  { "--no-lift", "Do not try the tests that decorators such as skipIfRocm skip." },
}

---@type outlast.FlagSpec[]
specs.bundling = {
  { "--out FILE", "The file to write, which ends in .tar.zst or .tar.gz." },
  specs.only,
  { "--node ID", "Include this test, in addition to any that match --only.", repeatable = true },
  IMAGE,
  {
    "--policy NAME|FILE",
    "Apply its `bundle` table, its signatures and its causes on top of the run's.",
    repeatable = true,
  },
  { "--dry-run", "List the contents and their size, and write nothing." },
}

---@type outlast.FlagSpec
local LABELLING_POLICY = {
  "--policy NAME|FILE",
  "Apply this policy's signatures, causes and known issues to the failures.",
  repeatable = true,
}

---@type outlast.FlagSpec
local ACROSS_ARCHITECTURES = {
  "--across-architectures",
  "Let a verdict replace one from another GPU architecture. By default the worst is kept.",
}

local RUNS_BY_ORDER = { "--by-order", "Take the runs in the order given, whatever their times." }

---@type outlast.FlagSpec[]
specs.reading = {
  { "--by-order", "Let the later source win, whatever the times. For missing or wrong times." },
  ACROSS_ARCHITECTURES,
  LABELLING_POLICY,
}

---@type outlast.FlagSpec[]
specs.reporting = {
  {
    "--format FORMAT",
    "text (the default), md, which fits a GitHub issue, html, which is one file, json or junit.",
    choices = { "text", "md", "html", "json", "junit" },
  },
  { "--update FILE", "Write Markdown into this file, between outlast's markers." },
  {
    "--block NAME",
    "With --update: the part of the file to replace (unnamed, or the kind of run).",
  },
}

---@type outlast.FlagSpec[]
specs.history = {
  { "--node ID", "Show this one test, run by run." },
  {
    "--format FORMAT",
    "text (the default), md, which fits a GitHub issue, html, with a grid and a plot, or json.",
    choices = { "text", "md", "html", "json" },
  },
  RUNS_BY_ORDER,
  ACROSS_ARCHITECTURES,
  LABELLING_POLICY,
}

---@type outlast.FlagSpec[]
specs.learning = {
  {
    "--policy NAME|FILE",
    "The present policy: print only what to add to it, and what to remove.",
    repeatable = true,
  },
  RUNS_BY_ORDER,
  { "--across-architectures", "Write one policy from the runs of several GPU architectures." },
}

---@type outlast.FlagSpec[]
specs.parity = {
  {
    "--format FORMAT",
    "text (the default), md, which fits a GitHub issue, html, json or csv.",
    choices = { "text", "md", "html", "json", "csv" },
  },
  {
    "--complete NAME",
    "This column has all its results: count every test that it lacks as a gap.",
    repeatable = true,
  },
}

---@type outlast.FlagSpec[]
specs.comparing = {
  {
    "--format FORMAT",
    "text (the default), md, which fits a GitHub comment, or json.",
    choices = { "text", "md", "json" },
  },
  {
    "--allow gone,skipped",
    "Do not count tests that were removed, or that are now skipped, as regressions.",
    repeatable = true,
  },
}

---@type outlast.FlagSpec
specs.pytorch_path = { "--pytorch-path PATH", "The checkout that has the tests." }

---@type outlast.FlagSpec[]
specs.pytorch_tests = {
  { "--all-tests", "Run the files of -i, or else inductor/test_torchinductor.py." },
  { "--include-inductor-all-tests", "Add the files in test/inductor that PyTorch registers." },
  { "--include-triton-nightly-inductor-tests", "Add the 7 files of ROCm's nightly Triton check." },
  { "--include-inductor-wrapped-tests", "Run four core files with PYTORCH_TEST_WITH_INDUCTOR=1." },
  REGEX,
  SHARD,
  { "--rerun-failed LOG", "Run the tests that failed in a log from outlast or run_tests.py." },
  { "--rerun-include-timeouts", "With --rerun-failed, also run the tests that timed out." },
  { "--reruns N", "The same as --retry-attempts.", convert = whole(0) },
}

---@type outlast.FlagSpec[]
specs.pytorch_log = {
  { "--log-file LOG", "The log (test_results_DATE_TIME.log). An earlier one is kept as LOG.1." },
  { "--out RUN", "The run folder (LOG.run)." },
  { "--resume", "Continue the run of LOG if there is one; otherwise start it." },
  { "--no-checkpoint", "Write no LOG.checkpoint. The run can still be resumed." },
}

---@type outlast.FlagSpec[]
specs.submitting = {
  { "--shards N", "How many tasks share the tests.", convert = whole(1) },
  { "--partition NAME", "Passed to sbatch." },
  { "--account NAME", "Passed to sbatch." },
  { "--time LIMIT", "The time limit of each job. A task that reaches it continues in a new job." },
  { "--sbatch OPTION", "Passed to sbatch, as in --sbatch=--cpus-per-task=16.", repeatable = true },
  { "--handovers N", "How often a task may move after a GPU fails (3).", convert = whole(0) },
  { "--dry-run", "Print the scripts and how they would be submitted, and write nothing." },
}

---@param key string
---@return fun(list: outlast.FlagSpec[]): outlast.FlagSpec[]
local function without(key)
  return function(list)
    return tables.without(list, function(spec)
      return spec[key]
    end)
  end
end

--- Filters that keep the flags that experiments and bisections take, and those that `submit` takes.
specs.for_trials, specs.for_cluster = without "runs_only", without "local_only"

return specs
