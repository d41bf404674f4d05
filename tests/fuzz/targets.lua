-- The parsers that are in Lua, or are reached through it. Given any bytes, each must return or fail
-- with a message: any other error is a finding. lua.c runs this with a target's name and a corpus.
local BundleReader = require "outlast.store.bundle_reader"
local Log = require "outlast.api.step_log"
local Prober = require "outlast.gpu.prober"
local Results = require "outlast.store.results"
local arms = require "outlast.model.arms"
local cli = require "outlast.cli"
local command = require "outlast.util.command"
local core_dumps = require "outlast.store.core_dumps"
local ctest = require "outlast.policy.ctest"
local environments = require "outlast.features.experiment.environments"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local frameworks = require "outlast.policy.frameworks"
local json = require "outlast.core.json"
local keywords = require "outlast.features.audit.keywords"
local lists = require "outlast.store.lists"
local literal = require "outlast.util.literal"
local log_format = require "outlast.features.pytorch.log_format"
local mask = require "outlast.core.mask"
local matching = require "outlast.engine.plan.matching"
local names = require "outlast.features.audit.names"
local policy = require "outlast.policy"
local secrets = require "outlast.store.secrets"
local signatures = require "outlast.core.signatures"
local skip_lists = require "outlast.features.audit.skip_lists"
local slurm = require "outlast.features.slurm.commands"
local source = require "outlast.policy.source"
local test_ids = require "outlast.model.test_ids"
local update = require "outlast.text.update_markdown"
local visibility = require "outlast.model.visibility"
local words = require "outlast.util.words"

local chosen, corpus = ...
local kind = assert(file.kind(corpus), "the last argument must be a corpus, or a finding to replay")
local place = corpus .. ".scratch"
file.make_folder(place)

local function saved(bytes, name)
  local path = place .. "/" .. (name or "input")
  file.write(path, bytes, true)
  return path
end

local function journal_of(sample)
  return file.read(("tests/samples/%s/journal.jsonl"):format(sample))
end

local function tar_member(name, bytes)
  local header = ("c100c8c16c12c12"):pack(name:sub(1, 100), "644", "", ("%o"):format(#bytes), "0")
  local sum = 8 * (" "):byte() + ("0"):byte()
  for index = 1, #header do
    sum = sum + header:byte(index)
  end
  return ("c512"):pack(header .. ("%06o\0 0"):format(sum)) .. bytes .. ("\0"):rep(-#bytes % 512)
end

--- Each has samples, and `parse`.
local targets = {}

targets.list = {
  "# held\r\na.py::t[1]  # why\r\nb.py\r\n",
  'Title\n\nstate;Node ID\nfailed;"a.py::t[""x;y""]"\n',
  "\255\254a\0.\0p\0y\0\n\0",
  parse = function(bytes)
    for _, entry in ipairs(lists.read(saved(bytes))) do
      assert(utf8.len(entry) and matching.readings(entry)[1])
    end
  end,
}

targets.skips = {
  'pytest -k "not a and not (B or c[1]) and (d or not e)" \\\n  --deselect=a.py::t[x y] # why\n',
  "Title\nnot test_a and not (T and test_b)\n",
  '["--deselect", "a.py::T", \'-k\', \'not a\']',
  '{"test_a (__main__.T)": ["1", "https://example.com/1", ["rocm"]]}',
  parse = function(bytes)
    assert(literal.value(literal.quoted(bytes)) == bytes)
    for _, listed in ipairs(skip_lists.read(saved(bytes))) do
      assert(not listed.hides or keywords.parse(listed.hides))
      assert(not names[listed.kind] or names[listed.kind]({ listed }, { "a.py::T::test_a" }, {})[1])
    end
  end,
}

targets.environment = {
  "export A='x\ny'\ndeclare -x B=\"\\$\"\n# c\nF=() {\n}\nC=$'\\n'\n",
  "A=1\0B=2\0",
  parse = function(bytes)
    environments(saved("Z=1", "good"), saved(bytes))
  end,
}

targets.flag = {
  "HSA_X=0,1,unset",
  "GPU-00ab, 1",
  "1.5 GiB",
  parse = function(bytes)
    visibility.filter({ { uuid = "GPU-00ab" }, {} }, bytes)
    assert((words.size(bytes) or 0) >= 0)
    arms.check(arms.cross(nil, { bytes }))
  end,
}

targets.json = {
  '{"a":[1,-2.5e3,true,null,"\\ud83d\\ude00\\u0000"],"b":{}}',
  parse = function(bytes)
    local encoded = json.encode { (json.decode(bytes)) } -- null is nil, which has no form alone
    assert(json.encode(json.decode(encoded)) == encoded)
  end,
}

targets.journal = {
  journal_of "format-1",
  journal_of "format-1-merged",
  parse = function(bytes)
    saved(bytes, "journal.jsonl")
    Results.view(place)
    cli { "report", place, "--format", ({ "text", "md", "json", "junit", "html" })[#bytes % 5 + 1] }
  end,
}

targets.bundle = {
  'r/journal.jsonl\1{}\2r/manifest.json\1{"format":1,"files":[{"path":"journal.jsonl","bytes":2}]}',
  parse = function(bytes)
    local members = {}
    for name, contents in bytes:gmatch "([^\1\2]*)\1([^\2]*)" do
      members[#members + 1] = tar_member(name, contents)
    end
    local path = saved(table.concat(members) .. ("\0"):rep(1024))
    BundleReader.verify(path)
    BundleReader.at(path)
  end,
}

targets.core = {
  "\127ELF\2\1" .. ("<c10I2I2c12i8c14I2I2c62"):pack("", 4, 224, "", 64, "", 56, 1, ""),
  parse = function(bytes)
    core_dumps.kind("gpucore.1", bytes)
    core_dumps.lacks_segments { path = saved(bytes), size = #bytes }
  end,
}

targets.ctest = {
  "^a.b{2}\\d[]^x-z]+(y|$)\0A=path_list_prepend:b\0-r\0xml",
  parse = function(bytes)
    local parts = {}
    for part in bytes:gmatch "[^\0]+" do
      parts[#parts + 1] = part
    end
    local properties = { PASS_REGULAR_EXPRESSION = parts[1], ENVIRONMENT_MODIFICATION = parts[2] }
    local entry = { name = bytes, command = parts, properties = properties }
    assert(#frameworks.arguments("catch2", parts, false) <= #parts + 2)
    ctest.is_one_case(entry, "catch2")
    ctest.verdict(entry, { output = bytes, status = 0 }, "")
    ctest.environment(entry, {})
  end,
}

targets.policy = {
  '--[==[ stop ]==]\nreturn { -- "\n  stop = { ["a.b"] = "--" } }',
  parse = function(bytes)
    local text = source.code_of("policy", bytes)
    assert(source.place_of({ name = "policy", text = text }, { "stop", "a.b", 1 }))
  end,
}

targets.markers = {
  "a\r\n<!-- outlast:begin -->\r\nb\r\n<!--outlast: END-->\r\nc",
  parse = function(bytes)
    local function updated(text)
      update(saved(text), function(_, newline)
        return "report" .. newline
      end)
      return file.read(place .. "/input")
    end
    local once = updated(bytes)
    assert(updated(once) == once)
  end,
}

targets.logs = {
  '{"event":"steps","format":1}\n{"step":"a.1","done":true}\n',
  "Running: a.py::t\n\u{2713} PASSED (1s)\n",
  parse = function(bytes)
    log_format.states_in(saved(bytes))
    Log.open(saved(bytes)):remove()
  end,
}

targets.squeue = {
  "12|outlast-shard-ab|3|PENDING||Priority\n",
  parse = function(bytes)
    command.run_outside_launch = function()
      return { ok = true, output = bytes }
    end
    slurm.jobs { spec = { id = "ab" } }
  end,
}

targets.probe = {
  '{"stage":"device"}\n{"stage":"device","ok":true,"seconds":1}\n{"stage":"init","errno":"EPERM"}',
  policy = chosen == "probe" and policy.load({}).policy,
  parse = function(bytes)
    local helpers = {
      run = function()
        return { report = bytes, output = bytes, exit_status = 0 }
      end,
    }
    local machine = { variables = {}, directory = "/", cache = "/", libraries = {} }
    Prober.new(helpers, machine, targets.probe.policy):check_gpu(nil, "probe")
  end,
}

local lessons = 0
targets.secrets = {
  "--token=hunter2hunter2 https://a:hunter3hunter3@b/ Authorization: Bearer hunter4hunter4",
  parse = function(bytes)
    mask.learn_password "hunter2hunter2"
    local hidden = mask.hide(bytes)
    assert(#hidden == #bytes and not hidden:find("hunter2hunter2", 1, true))
    local record = json.encode { event = "result", node = bytes, message = bytes }
    assert(json.decode(mask.new({}):apply_to_json(record)).event == "result")
    mask.hide_in_json(bytes)
    mask.redact("URL", bytes)
    -- Nothing that is learned is forgotten, so only a few inputs teach it.
    if lessons < 200 then
      lessons = lessons + 1
      secrets.learn_diff(bytes)
      secrets.learn_options { pytest_args = { bytes }, env = { URL = bytes } }
    end
  end,
}

local classifier = signatures.compile(policy.load({}).policy.signatures)

targets.text = {
  "a/b.py::T::c[x][gloo]",
  "  what():  Memory access fault by GPU at 0x7f00 in /tmp/a\nError:\n next",
  "\27[31m<a href='x'>\u{202E}\u{4E2D}\t\r\n\255",
  parse = function(bytes)
    assert(not words.plain(bytes):find "\27" and not words.line(bytes, 20):find "\n")
    assert(utf8.len(words.shorten_middle(bytes, 20)) and not words.markup(bytes):find "[<>]")
    local line = classifier:classify({ message = bytes, signal = "SIGABRT" }, bytes).message
    assert(utf8.len(line) <= 300 and not line:find "\n")
    assert(#(test_ids.widen(bytes) or "") < math.max(#bytes, 1))
  end,
}

local target = assert(targets[chosen], "FUZZ_TARGET names no target")
for index, sample in ipairs(kind == "folder" and target or {}) do
  file.write(("%s/sample-%d"):format(corpus, index), sample, true)
end

return function(bytes)
  failure.catch(target.parse, bytes)
end
