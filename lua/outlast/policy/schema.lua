--- The keys that a policy may have, and the values that they take.
local causes = require "outlast.policy.causes"
local arms = require "outlast.model.arms"
local explain_steps = require "outlast.model.explain_steps"
local failure = require "outlast.util.failure"
local known = require "outlast.policy.known"
local programs = require "outlast.policy.programs"
local regex = require "outlast.core.regex"
local retry = require "outlast.retry"
local rule = require "outlast.policy.rule"
local stages = require "outlast.model.stages"
local states = require "outlast.model.states"
local stop = require "outlast.stop"
local tables = require "outlast.util.tables"
local variants = require "outlast.model.variants"
local words = require "outlast.util.words"
local is_target = require("outlast.model.test_ids").is_target
local check_command = require("outlast.util.command").check

--- All layers merged. A layer has any part of this, and may also have `extends`.
---@class outlast.Policy
---@field python string
---@field python_startup table<string, string>
---@field adapter? string
---@field programs table<string, outlast.ProgramPolicy>
---@field facts table<string, outlast.Command>
---@field gpu "auto"|"required"|"none"
---@field env table<string, string|false>
---@field jobs? integer
---@field collect_jobs integer
---@field batch_mode "file"|"shard"|"test"
---@field shard_size integer
---@field sharded table<string, true>
---@field isolated table<string, true>
---@field script? outlast.ScriptPolicy
---@field modules table<string, true>
---@field variants table<string, table<string, table<string, string|false>>>
---@field start "auto"|"cold"
---@field standby? integer
---@field start_attempts integer
---@field timeouts table<string, number?>
---@field deadlines table<string, number|outlast.Deadline>
---@field output { head: integer, tail: integer }
---@field stop table<string, outlast.Rule|function>
---@field retry table<string, outlast.Rule|function>
---@field replay? boolean true unless given
---@field restart? fun(attempt: outlast.Attempt, run: outlast.RunTotals): any
---@field signatures table<string, string|outlast.Signature>
---@field causes table<string, string|outlast.CauseEntry>
---@field exclude table<string, string>
---@field lift table<string, string>
---@field ignore table<string, true>
---@field include table<string, true>
---@field known table<string, string|outlast.Known>
---@field serial table<string, true|string>
---@field multi_gpu table<string, integer|"all">
---@field needs_gpus table<string, string|outlast.GpuNeed>
---@field pin string|string[]
---@field quarantine? string
---@field health outlast.HealthPolicy
---@field caches table<string, true>
---@field fresh_caches? boolean
---@field cache_budget? integer
---@field bundle outlast.BundlePolicy
---@field explain outlast.ExplainPolicy
---@field cores { keep: integer?, max_bytes: integer?, min_free: integer? }
---@field on_progress? fun(run: outlast.HookArgument): outlast.CommandSpec?
---@field on_finish? fun(run: outlast.HookArgument): outlast.CommandSpec?
---@field progress_interval number
---@field targets? string|string[] this field and the fields below are only for an experiment
---@field arms? outlast.Arm[]
---@field trials? integer
---@field sample? integer
---@field seed? integer

---@class outlast.ScriptPolicy
---@field arguments? string[]
---@field directory? string

---@class outlast.HealthPolicy
---@field checks table<string, outlast.Command>
---@field waive table<string, string>
---@field interval? number
---@field recover? outlast.Command
---@field recoveries integer
---@field hip_library? string

---@class outlast.BundlePolicy
---@field files table<string, true> globs
---@field commands table<string, outlast.CommandSpec>
---@field examples? integer
---@field max_bytes? integer
---@field redact table<string, string>
---@field secrets table<string, true>
---@field at_stop? boolean
---@field image? string

--- A record has `fields`, a map has `entries`, and anything else is a leaf.
---@class outlast.Shape
---@field fields? table<string, outlast.Shape>
---@field entries? outlast.Shape
---@field key? fun(key: string): any
---@field key_advice? string
---@field expected? string
---@field accepts? fun(value: any): any, string? whether the value is valid, and optionally why not
---@field convert? fun(value: any): any
---@field required? boolean `false` cannot remove it
---@field false_is_value? boolean
---@field listable? boolean a list of keys replaces the whole map

---@param value any
---@return boolean
local function is_text(value)
  return type(value) == "string" and not value:find "\0"
end

---@param value any
---@return boolean
local function is_function(value)
  return type(value) == "function"
end

--- Makes an `accepts` function from a `check` that raises a failure on an invalid value.
---@param check function
---@return fun(value: any): boolean, string?
local function checked_by(check)
  return function(value)
    local problem = failure.catch(check, value)
    return not problem, problem and problem.message
  end
end

---@param least integer
---@param most integer
---@return outlast.Shape
local function whole_number(least, most)
  return {
    expected = ("a whole number from %d to %s"):format(least, words.number(most)),
    required = true,
    accepts = function(value)
      return type(value) == "number" and math.tointeger(value) and value >= least and value <= most
    end,
  }
end

---@param least integer
---@param most integer
---@return outlast.Shape
local function optional_number(least, most)
  return tables.overlay(whole_number(least, most), { required = false })
end

---@param ... string
---@return outlast.Shape
local function one_of(...)
  local allowed = tables.set { ... }
  return {
    expected = 'one of "' .. table.concat({ ... }, '", "') .. '"',
    required = true,
    accepts = function(value)
      return allowed[value]
    end,
  }
end

---@param kind "stop"|"retry"
---@return outlast.Shape
local function rules(kind)
  return {
    entries = {
      expected = ("a rule from outlast.%s, or a function"):format(kind),
      accepts = function(value)
        for name, maker in pairs(kind == "stop" and stop or retry) do
          if value == maker then
            return false, ("%s.%s makes a rule when it is called: add (...)"):format(kind, name)
          end
        end
        return rule.is(value, kind) or is_function(value)
      end,
    },
  }
end

local seconds = {
  expected = "a number of seconds above 0",
  accepts = function(value)
    return type(value) == "number" and value > 0
  end,
}

---@param key any
---@param value any
---@return string? problem
local function check_signature_part(key, value)
  if math.type(key) == "integer" and is_text(value) then
    local problem = failure.catch(regex.compile, value)
    return problem and problem.message
  elseif key == "signal" then
    return not tables.set(states.signals)[value] and "unknown signal " .. tostring(value) or nil
  elseif key == "gpu" then
    local kinds = tables.set { "fault", "reset", "absent" }
    return not kinds[value] and 'its `gpu` must be "fault", "reset" or "absent"' or nil
  elseif key == "priority" then
    return type(value) ~= "number" and "its priority must be a number" or nil
  end
  return ("it takes patterns, `signal`, `gpu` and `priority`, not %s"):format(
    type(key) == "string" and "`" .. key .. "`" or "a " .. type(value)
  )
end

local signature = {
  expected = "a regular expression or a list of them",
  accepts = function(value)
    local parts = tables.listed(value) --[[@as outlast.Signature]]
    for key, part in pairs(parts) do
      local problem = check_signature_part(key, part)
      if problem then
        return false, problem
      end
    end
    return #parts > 0 or parts.signal
  end,
}

local command = {
  expected = 'a command such as { "sh", "-c", "..." }, or a function that returns one',
  accepts = function(value)
    return is_function(value) or tables.is_string_list(value)
  end,
}

local hook = { expected = "a function", accepts = is_function }

local reason = { expected = "the reason, as a string", accepts = is_text }

local health = {
  required = true,
  fields = {
    checks = { entries = command },
    waive = { fields = {} },
    interval = seconds,
    recover = command,
    recoveries = whole_number(0, 1000),
    hip_library = { expected = "a library's path", accepts = is_text },
  },
}
for _, stage in ipairs(stages.waivable) do
  health.fields.waive.fields[stage] = reason
end

local deadline = {
  expected = "a number of seconds, or a table with `at_least` and perhaps a `reason`",
  accepts = function(value)
    if type(value) ~= "table" then
      return seconds.accepts(value)
    end
    local others = tables.omit(value, { "at_least", "reason" })
    return seconds.accepts(value.at_least) and is_text(value.reason or "") and not next(others)
  end,
}

local known_issue = {
  expected = "the reason, or a table with `reason`",
  accepts = function(value)
    if type(value) ~= "table" then
      return is_text(value)
    end
    return checked_by(known.check)(value)
  end,
}

local gpu_count = {
  expected = 'a number of GPUs from 1, or "all"',
  accepts = function(value)
    return value == "all" or whole_number(1, 1024).accepts(value)
  end,
}

local gpu_need = {
  expected = "a regular expression or a list of them",
  accepts = function(value)
    local parts = tables.listed(value)
    for key, part in pairs(parts) do
      local problem = math.type(key) == "integer" and check_signature_part(key, part)
      if key == "gpus" and not gpu_count.accepts(part) then
        return false, "its `gpus` must be " .. gpu_count.expected
      elseif key ~= "gpus" and (math.type(key) ~= "integer" or not is_text(part)) then
        return false, "it takes patterns and `gpus`"
      elseif problem then
        return false, problem
      end
    end
    return #parts > 0
  end,
}

local pin = {
  expected = "ROCR_VISIBLE_DEVICES, HIP_VISIBLE_DEVICES or CUDA_VISIBLE_DEVICES, or a list of them",
  required = true,
  accepts = function(value)
    local given = tables.listed(value)
    return tables.is_string_list(given)
      and #tables.unique(given) == #given
      and not tables.any(given, function(name)
        return not tables.set({ "ROCR", "HIP", "CUDA" })[name:match "^(%u+)_VISIBLE_DEVICES$"]
      end)
  end,
}

local script = {
  expected = "a table, which may have `arguments` and `directory`",
  accepts = function(value)
    for key, part in pairs(type(value) == "table" and value or { false }) do
      local is_empty = type(part) == "table" and not next(part)
      if key == "arguments" and not (is_empty or tables.is_string_list(part)) then
        return false, "its `arguments` must be a list of strings"
      elseif key == "directory" and not is_text(part) then
        return false, "its `directory` must be a path"
      elseif key ~= "arguments" and key ~= "directory" then
        return false
      end
    end
    return true
  end,
}

local is_true = {
  expected = "true",
  accepts = function(value)
    return value == true
  end,
}

local target_set = { key = is_target, listable = true, entries = is_true }

local variable_names = {
  key = function(name)
    return name:match "^[%a_][%w_]*$"
  end,
  listable = true,
  entries = is_true,
}

local size = {
  expected = 'bytes, or a size such as "10G"',
  accepts = words.size,
  convert = words.size,
}

local pattern = {
  expected = "a regular expression",
  accepts = function(value)
    if not is_text(value) then
      return false
    end
    return checked_by(regex.compile)(value)
  end,
}

local bundle = {
  fields = {
    files = {
      key = function(glob)
        return glob:find "^%C+$" and not ("/" .. glob .. "/"):find "/%.%./"
      end,
      key_advice = "a glob cannot contain `..`; use an absolute path",
      listable = true,
      entries = is_true,
    },
    commands = {
      key = function(name)
        return name:match "^[%w_-]+$"
      end,
      entries = { accepts = checked_by(check_command) },
    },
    examples = optional_number(1, 1000000),
    max_bytes = size,
    redact = { entries = pattern },
    secrets = variable_names,
    at_stop = is_true,
    image = {
      expected = "a container image's name",
      accepts = function(value)
        return is_text(value) and value:find "^%w%g*$"
      end,
    },
  },
}

local explain = {
  required = true,
  fields = {
    trials = whole_number(1, 1000),
    steps = { fields = {} },
    owners = { entries = pattern },
    settings = {
      key = function(name)
        return name:find "^[%w_-]+$"
      end,
      key_advice = "use letters, digits, _ and -",
      entries = { accepts = checked_by(arms.check_setting) },
    },
    groups = {
      entries = { expected = "a list of settings' names", accepts = tables.is_string_list },
    },
  },
}
for _, step in ipairs(explain_steps.optional) do
  explain.fields.steps.fields[step] = {
    expected = "true, or a function of the cause",
    accepts = function(value)
      return value == true or is_function(value)
    end,
  }
end

---@type outlast.Shape
return {
  fields = {
    extends = {
      expected = "a policy's name or file, or a list of them",
      accepts = function(value)
        for key, parent in pairs(tables.listed(value)) do
          if math.type(key) ~= "integer" or not is_text(parent) then
            return false
          end
        end
        return true
      end,
    },
    python = { expected = "a program's name or path", accepts = is_text, required = true },
    python_startup = { entries = { expected = "Python source, as a string", accepts = is_text } },
    adapter = { expected = "an adapter's name or file", accepts = is_text },
    programs = {
      key = function(name)
        return name:find "^[^/]+$"
      end,
      key_advice = 'give a program\'s file name, with no folder, or "*"',
      entries = {
        expected = "a table, which may have `arguments`, `env` and `skip_text`",
        accepts = programs.is_valid,
      },
    },
    facts = { entries = command },
    gpu = one_of("auto", "required", "none"),
    env = {
      key = function(name)
        return name:match "^[^=%z]+$"
      end,
      entries = {
        expected = "a string, or false to unset it",
        accepts = is_text,
        false_is_value = true,
      },
    },
    jobs = optional_number(1, 1024),
    collect_jobs = whole_number(1, 1024),
    batch_mode = one_of("file", "shard", "test"),
    shard_size = whole_number(1, 1000000000),
    sharded = target_set,
    isolated = target_set,
    script = script,
    modules = target_set,
    variants = {
      key = function(target)
        return is_target(target) and not target:find "::"
      end,
      key_advice = "name a file, relative to the run's root",
      entries = { accepts = checked_by(variants.check) },
    },
    start = one_of("auto", "cold"),
    standby = optional_number(0, 64),
    start_attempts = whole_number(1, 100),
    timeouts = {
      fields = {
        startup = seconds,
        test = seconds,
        file = seconds,
        exit = seconds,
        terminate = seconds,
        kill = seconds,
        stuck = seconds,
        hook = seconds,
        probe = seconds,
        check = seconds,
        recover = seconds,
        command = seconds,
      },
    },
    deadlines = { key = is_target, entries = deadline },
    output = {
      required = true,
      fields = { head = whole_number(0, 64 << 20), tail = whole_number(0, 64 << 20) },
    },
    stop = rules "stop",
    retry = rules "retry",
    replay = {
      expected = "true or false",
      false_is_value = true,
      accepts = function(value)
        return type(value) == "boolean"
      end,
    },
    restart = hook,
    signatures = { entries = signature },
    causes = {
      entries = { expected = "a regular expression, or a table", accepts = causes.accepts },
    },
    exclude = { entries = reason },
    lift = {
      key = function(name)
        return name:find "^[%a_][%w_]*$"
      end,
      key_advice = "give the name of a Python decorator",
      entries = {
        expected = "the name of the Python module that defines it",
        accepts = function(value)
          return is_text(value) and value:find "^[%a_][%w_.]*$"
        end,
      },
    },
    ignore = target_set,
    include = target_set,
    known = { key = is_target, entries = known_issue },
    serial = {
      key = is_target,
      listable = true,
      entries = {
        expected = "true, or the reason",
        accepts = function(value)
          return value == true or is_text(value)
        end,
      },
    },
    multi_gpu = { key = is_target, entries = gpu_count },
    needs_gpus = { entries = gpu_need },
    pin = pin,
    quarantine = { expected = "a file's path", accepts = is_text },
    health = health,
    caches = variable_names,
    fresh_caches = is_true,
    cache_budget = size,
    bundle = bundle,
    explain = explain,
    cores = {
      fields = {
        keep = optional_number(0, 100),
        max_bytes = size,
        min_free = size,
      },
    },
    on_progress = hook,
    on_finish = hook,
    progress_interval = tables.overlay(seconds, { required = true }),
    targets = {
      expected = "a test file, folder or ID, or a list of them",
      accepts = function(value)
        return tables.is_string_list(tables.listed(value))
      end,
    },
    arms = { accepts = checked_by(arms.check) },
    trials = optional_number(1, 1000000),
    sample = optional_number(1, 1000000),
    seed = optional_number(0, math.maxinteger),
  },
}
