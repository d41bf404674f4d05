--- The fields of journal records that Lua readers rely on. A journal may be edited or untrusted.
--- The C reader checks the records of tests.
local failure = require "outlast.util.failure"
local json = require "outlast.core.json"
local shapes = require "outlast.util.shapes"

local records = {}

--- The first record of a run, which selects its tests. It never changes.
---@class outlast.RunRecord
---@field event? "run" once it is in a journal
---@field format integer
---@field masked? boolean its secrets were hidden as it was written
---@field time number
---@field directory string
---@field targets string[]
---@field pytest_args string[]
---@field seed? integer for pytest-randomly
---@field adapter? outlast.AdapterRecord
---@field exact? boolean targets run in the given order, and a target that names no test is missed
---@field log? outlast.LogRecord
---@field select outlast.Frozen[]
---@field regex? string
---@field shard? outlast.Shard
---@field only? outlast.Frozen of a rerun: the nodes to run
---@field quarantined? outlast.Frozen of a rerun: the nodes that the original run quarantined
---@field root? string of a rerun: the original run's root
---@field rerun_of? string the original run's folder
---@field earlier_commands? outlast.Typed[] the original run's command lines
---@field earlier_runs? outlast.Reproduction[] the commands that are equivalent to the original runs
---@field which? string of a rerun: the value of --only, unless --select narrowed it
---@field merged_from? string[] of a rerun of a merge: the folders of its runs, the latest first
---@field request? string from request.digest; nil if the command was `run`
---@field experiment? outlast.Design
---@field bisect? outlast.BisectTarget
---@field explain? outlast.ExplainPlan
---@field audit? outlast.AuditRequest
---@field arm? string the folder is a read-only export of this arm of an experiment
---@field merged? boolean the folder is a merge, and the fields above have no meaning
---@field by_order? boolean of a merge
---@field causes? outlast.CauseRule[] of a merge

--- The settings of one launch, including the settings that it keeps from earlier launches.
---@class outlast.LaunchRecord: outlast.Hardware
---@field number integer
---@field time number
---@field host outlast.HostRecord
---@field pid integer
---@field python { asked: string, path: string }
---@field python_startup? string
---@field started_by? outlast.Frozen the Lua script of which it is a step
---@field script? outlast.ScriptPolicy from the policy, as are `modules` and `variants`
---@field modules? table<string, true>
---@field variants? outlast.Variants
---@field flags outlast.Flags
---@field policies outlast.Frozen[]
---@field exclude outlast.Frozen[]
---@field defer outlast.Frozen[]
---@field durations? outlast.Frozen
---@field include_excluded? boolean
---@field include_deferred? boolean in this launch
---@field environment table<string, string>
---@field unset string[] variables
---@field programs? table<string, outlast.ProgramPolicy>
---@field allow_known? boolean
---@field timeouts table<string, number>
---@field deadlines? table<string, number> by target
---@field bundle outlast.BundlePolicy
---@field signatures string[]
---@field causes? outlast.CauseRule[]

--- A lower-case key is an event. A capitalised key is a part of a record.
---@type outlast.Shapes
local SHAPES = {
  run = {
    directory = "string", targets = "string[]", pytest_args = "string[]", select = "Frozen[]",
    adapter = "Adapter?", regex = "string?", shard = "Shard?", log = "Log?", root = "string?",
    rerun_of = "string?", earlier_commands = "Argv[]?", only = "Frozen?", quarantined = "Frozen?",
    experiment = "Design?", bisect = "BisectTarget?", arm = "string?", request = "string?",
    time = "seconds", seed = "integer?", private = "integer?", causes = "CauseRule[]?",
    which = "string?", earlier_runs = "Reproduction[]?", merged_from = "string[]?",
    explain = "ExplainPlan?", audit = "AuditRequest?",
  },
  launch = {
    number = "integer", time = "seconds", version = "string?", host = "Host", pid = "integer?",
    command = "string[]?", directory = "string?", python = "Python", python_startup = "string?",
    flags = "Flags?", policies = "Frozen[]", exclude = "Frozen[]?", defer = "Frozen[]?",
    durations = "Frozen?", environment = "{string}?", unset = "string[]?", timeouts = "{number}?",
    bundle = "Bundling?", signatures = "string[]?", gpus = "Gpu[]?", architecture = "string?",
    hip = "Hip?", waived = "{string}?", kernel_log = "string?", survey = "survey?",
    pin = "string[]?", script = "Script?", modules = "{boolean}?", variants = "{{{setting}}}?",
    programs = "{Program}?", causes = "CauseRule[]?", started_by = "Frozen?",
    deadlines = "{number}?",
    function(launch)
      return launch.gpus and launch.gpus[1] and "WithGpus"
    end,
  },
  survey = {
    root = "string", arguments = "string[]?", suites = "string[]?", collectors = "{string[]}?",
    build = "Build", changes = "string[]?", checkout = "string?", diff = "string?",
    no_diff = "string?", executable = "string?", by_hand = "string[]?", consulted = "{setting}?",
    stale = "string[]?", junit = "Junit?", report_files = "{string}?", untracked = "{string}?",
  },
  Program = { arguments = "string[]?", env = "{string}?", skip_text = "string?" },
  exposure = { values = "string[]", places = "Place[]" },
  collected = {
    suite = "string", state = "string?", tests = "integer", elsewhere = "integer",
    timeout = "number?", unmatched = "string[]?", marked = "{string[]}?", gpus = "integer?",
    isolated = "string[]?", serial = "string[]?", groups = "string[][]?",
  },
  counts = { tally = "{number}", running = "Running[]" },
  Running = { node = "string", gpu = "string?", open_since = "seconds" },
  unmatched = { source = "string", ids = "string[]" },
  arm = {
    name = "string", python = "string?", directory = "string?", root = "string?",
    environment = "{string}?", unset = "string[]?", build = "Build?", differences = "string[]",
    same_as = "string?",
  },
  sample = { nodes = "string[]", candidates = "integer?" },
  finding = {
    verdict = "string", message = "string?", culprits = "string[]", changes = "string[]?",
    after = "Rate?", alone = "Rate?", cause = "string?", command = "string?", signature = "string?",
    builds = "TriedBuild[]?", candidates = "string[]?", first_bad = "string?",
    function(finding)
      return finding.builds and "WithBuilds"
    end,
  },
  install = {
    position = "integer", time = "seconds", seconds = "seconds", build = "Build?",
    obstacle = "string?", message = "string?",
  },
  explaining = { budget = "number?", changes = "string[]?" },
  auditing = {
    arm = "string", entries = "AuditEntry[]", tests = "AuditTest[]", files = "integer",
    uncollected = "string[]?",
  },
  observation = { key = "string", seen = "Seen?" },
  explained = { position = "integer", found = "Explained" },
  incident = {
    time = "seconds", reason = "string", suite = "string?", gpu = "string?", signal = "string?",
    signature = "string?", message = "string?", output = "string?", keeper = "integer?",
    cause_id = "string?", cause = "string?", cause_name = "string?",
  },
  allowed = { now_pass = "string[]", any_cause = "integer", incidents = "integer" },
  replayed = { node = "string", time = "seconds" },
  interference = { time = "seconds", message = "string?", suites = "string[]?" },
  timesheet = {
    testing = "seconds?", starts = "seconds?", retries = "seconds?", health = "seconds?",
    collecting = "seconds?", exits = "seconds?", processes = "integer?",
  },
  health = {
    time = "seconds", occasion = "string", healthy = "boolean", gpu = "string?", cause = "string?",
    stage = "string?", message = "string?", advice = "string?", printed = "string?",
    duration = "seconds?", model = "string?",
  },
  lost = {
    time = "seconds", gpu = "string?", pci = "string?", reason = "string", message = "string",
    evidence = "string", importing = "string[]?", failed = "string[]?",
  },
  retest = { nodes = "string[]" },
  recovery = { time = "seconds", gpu = "string", healthy = "boolean", message = "string?" },
  defer = { suite = "string", rule = "string", reason = "string" },
  stop = {
    time = "seconds?", rule = "string", reason = "string", node = "string?", nodes = "string[]?",
    traceback = "string?",
  },
  interrupt = { signal = "string" },
  finish = { status = "integer", time = "seconds" },
  source = {
    name = "string", kind = "string", id = "string", planned = "integer", completed = "integer",
    pending = "integer", restarts = "integer?", recovered = "integer?", began = "seconds?",
    ended = "seconds?", undated = "integer?", unnamed = "integer?", state = "string?",
    elapsed = "seconds?", timesheet = "{seconds}?", stop = "stop?", stops = "stop[]?",
    signatures = "string[]?", setup = "Setup?", incidents = "incident[]?",
    unmatched = "unmatched[]?", empty_files = "string[]?", gpus = "Gpu[]?",
    architecture = "string?", hip = "Hip?", policies = "Frozen[]?", waived = "{string}?",
    kernel_log = "string?", health = "health[]?", gpu_events = "GpuEvent[]?",
    bystanders = "integer?", changes = "string[]?", interference = "string?",
    now_pass = "string[]?", deselected = "string[]?", known_incidents = "integer?",
    function(source)
      return source.kind == "run" and "RunSource" or source.began and "Dated"
    end,
  },
  setups = {
    source = "string", name = "string?", folder = "string?", run = "run", launches = "launch[]",
    arms = "arm[]", exposures = "exposure[]?",
  },

  Adapter = {
    name = "string", file = "string", run = "string[]", list = "string[]?", proof = "string?",
    skip_text = "string?", skip_status = "integer?", id = "string?",
  },
  AuditEntry = {
    entry = "string", kind = "string", source = "string", nodes = "string[]", reason = "string?",
    link = "string?", causes = "string[]?", hides_more = "string[]?", obstacle = "string?",
    of_file = "string?",
  },
  AuditRequest = { lists = "Frozen", trials = "integer?", lift = "{string}", marks = "string[]" },
  AuditTest = { node = "string", trials = "integer", held = "string?" },
  Build = {
    packages = "{string}?", files = "{string}?", environment = "{string}?", python = "string?",
    pytest = "string?", interpreter = "string?", commit = "string?", hip = "string?",
    architecture = "string?",
  },
  Bundling = {
    commands = "{Command}?", examples = "integer?", max_bytes = "number?", image = "string?",
    files = "{setting}?", redact = "{setting}?", secrets = "{setting}?",
  },
  CauseRule = { name = "string", patterns = "string[]?", nodes = "string[]?", ids = "string[]?" },
  Command = { words = "string[]", timeout = "number?" },
  Dated = { ended = "seconds" },
  Design = { arms = "DesignArm[]", trials = "integer", seed = "integer", shared = "{setting}?" },
  Flags = { env = "{setting}?", no_stop = "string[]?", python = "string?", image = "string?" },
  Frozen = { name = "string", file = "string", id = "string", private = "integer?" },
  Gpu = { index = "integer", architecture = "string", pci = "string?", uuid = "string?" },
  GpuEvent = { event = "string", time = "seconds", gpu = "string?", message = "string?" },
  Hip = { version = "string?", library = "string?" },
  Host = {
    name = "string?", kernel = "string?", driver = "string?", rocm = "string?", os = "string?",
  },
  ExplainPlan = {
    run = "string", causes = "ExplainTarget[]", processes = "Frozen", variables = "{string}",
    build = "Build?", timeout = "number?",
  },
  ExplainTarget = {
    cause_id = "string", tests = "integer", message = "string", name = "string?", state = "string",
    signature = "string?", kernel = "string?", parameters = "string[]?", neighbours = "string[]?",
    candidates = "Candidate[]", left_out = "string[]?",
    function(target)
      return not target.candidates[1] and "WithCandidate"
    end,
  },
  WithCandidate = { candidates = "nil" },
  Candidate = {
    node = "string", search = "string", seconds = "number", gpu = "string?", process = "integer?",
    earlier = "integer?",
  },
  Seen = { trace = "Trace?", sample = "string?", not_passed = "integer?", readings = "table[]?" },
  Trace = { kernel = "string?", other_kernel = "string?", seconds = "number?" },
  Explained = {
    node = "string", reproduces = "string?", failures = "integer?", trials = "integer?",
    culprits = "string[]?", kernel = "string?", owner = "string?", suspects = "string[]?",
    other_kernel = "{string}?", failed_call = "string?", library_call = "string?",
    backend = "string?", subsystem = "string?", sample = "integer?", helps = "string[]?",
    settings = "{string}?", command = "string?", cost = "integer", evidence = "Evidence[]",
    not_tried = "{string}", blocked = "string?", otherwise = "Otherwise?", gpu = "string?",
    unavailable = "integer?",
  },
  Otherwise = { trials = "integer" },
  Evidence = {
    failures = "integer", trials = "integer", passed = "integer", skipped = "integer",
    other = "integer",
  },
  BisectTarget = {
    node = "string", trials = "integer", cause = "string?", signature = "string?",
    builds = "Frozen?", install = "string?", repository = "string?",
    function(target)
      return target.builds and "BuildsTarget"
    end,
  },
  BuildsTarget = { directory = "string", timeout = "number", confidence = "number" },
  TriedBuild = {
    name = "string", position = "integer", failures = "integer", trials = "integer",
    passed_over = "string?",
  },
  WithBuilds = { installs = "integer", trials = "integer" },
  Junit = { path = "string", prefix = "string" },
  Log = { path = "string" },
  Rate = { failures = "integer", trials = "integer" },
  Reproduction = {
    name = "string", directory = "string", arguments = "string[]", pytest_args = "string[]",
    selected_by = "string[]?", environment = "{string}", image = "string?", python = "string?",
    commit = "string?", script = "string?",
  },
  RunSource = {
    state = "string", elapsed = "seconds", ended = "seconds", stops = "table", gpus = "table",
    health = "table", gpu_events = "table", bystanders = "integer", incidents = "table",
    function(source)
      return source.gpus[1] and "WithGpus"
    end,
  },
  Place = { file = "string", offset = "integer", bytes = "integer" },
  Python = { asked = "string", path = "string" },
  Script = { arguments = "string[]?", directory = "string?" },
  Setup = { commands = "Argv[]", environment = "{string}", python = "string?" },
  Shard = { index = "integer", count = "integer" },
  Argv = { directory = "string", arguments = "string[]" },
  DesignArm = { name = "string", folder = "string", env = "{setting}" },
  WholeLaunch = {
    flags = "table", exclude = "table", defer = "table", environment = "table", unset = "table",
    timeouts = "table", bundle = "table", gpus = "table",
  },
  WithGpus = { architecture = "string" },
}

--- Fails if a launch record lacks a field that a bundle or a resume needs. A report needs fewer.
---@param launch table
function records.expect_whole_launch(launch)
  local field = shapes.mismatch(SHAPES, "WholeLaunch", launch)
  if field then
    failure.raise("the record of launch %d has no valid '%s' field", launch.number, field)
  end
end

---@param line string
---@return table
function records.decode(line)
  local record = json.decode(line)
  record.event = tostring(record.event):lower()
  local field = SHAPES[record.event] and shapes.mismatch(SHAPES, record.event, record)
  if field then
    local advice = "a '%s' record has no valid '%s' field: %s"
    failure.raise(advice, record.event, field, line:sub(1, 200))
  end
  return record
end

return records
