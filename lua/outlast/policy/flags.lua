--- The policy layer that is built from flags. It overrides every policy.
local environment = require "outlast.util.environment"
local expect = require "outlast.util.expect"
local failure = require "outlast.util.failure"
local paths = require "outlast.util.paths"
local retry = require "outlast.retry"
local stop = require "outlast.stop"
local tables = require "outlast.util.tables"

local flags = {}

--- The options that set policy keys. Each has the name of its flag.
---@class outlast.Flags
---@field python? string
---@field env? table<string, string|false> from --env and --unset
---@field jobs? integer
---@field batch_mode? string
---@field shard_size? integer
---@field start? string
---@field no_gpu? boolean
---@field gpus? string
---@field num_gpus? integer
---@field share_gpus? boolean
---@field hip_library? string
---@field timeout? number of the probe
---@field retry_attempts? integer
---@field per_test_timeout? number
---@field per_file_timeout? number
---@field startup_timeout? number
---@field stop_on_failure? boolean
---@field no_stop? string[]
---@field image? string
---@field fresh_caches? boolean

local SIMPLE_FLAGS = {
  "python", "jobs", "batch_mode", "shard_size", "start", "share_gpus", "hip_library", "timeout",
  "retry_attempts", "per_test_timeout", "per_file_timeout", "startup_timeout", "stop_on_failure",
  "image", "fresh_caches",
}

--- The flags of an earlier launch, overridden by the flags in `options`.
---@param earlier outlast.Flags
---@param options outlast.Flags
---@return outlast.Flags
function flags.combine(earlier, options)
  local combined = tables.overlay(earlier)
  for _, name in ipairs(SIMPLE_FLAGS) do
    combined[name] = options[name] or earlier[name]
  end
  for _, name in ipairs { "python", "hip_library" } do
    combined[name] = options[name] and paths.typed_program(options[name]) or combined[name]
  end
  if options.no_gpu and (options.gpus or options.num_gpus) or options.gpus and options.num_gpus then
    failure.raise "give only one of --gpus, --num-gpus and --no-gpu"
  elseif options.no_gpu or options.gpus or options.num_gpus then
    combined.no_gpu, combined.gpus, combined.num_gpus =
      options.no_gpu, options.gpus, options.num_gpus
  end
  combined.env = tables.overlay(earlier.env or {}, options.env or {})
  local no_stop = tables.set(tables.join(earlier.no_stop or {}, options.no_stop or {}))
  if options.stop_on_failure then
    no_stop.failure = nil
  end
  combined.no_stop = tables.keys(no_stop)
  return combined
end

--- Secrets in earlier flags were not saved, so this takes them from the environment, or fails.
---@param env table<string, string|false>
function flags.restore_secrets(env)
  local missing = {}
  for name, value in tables.sorted(env) do
    if value and value:find(environment.HIDDEN, 1, true) then
      env[name] = os.getenv(name) or false
      missing[#missing + 1] = not env[name] and name or nil
    end
  end
  if #missing > 0 then
    local advice = "secrets are not saved: export %s, or use --env or --unset again"
    failure.raise(advice, table.concat(missing, ", "))
  end
end

---@param given outlast.Flags
---@param rule_names string[] the stop rules that the policies have named
---@return outlast.Layer
function flags.layer(given, rule_names)
  ---@type table<string, outlast.Rule|false|nil>
  local stops = { failure = given.stop_on_failure and stop.on_failure() or nil }
  for _, name in ipairs(given.no_stop or {}) do
    expect.one_of(name, tables.join(rule_names, tables.keys(stops)), "stop rule for --no-stop")
    stops[name] = false
  end
  return {
    name = "flags",
    place_of = function()
      return "flags"
    end,
    values = {
      python = given.python,
      env = given.env,
      jobs = given.jobs,
      batch_mode = given.batch_mode,
      shard_size = given.shard_size,
      start = given.start,
      fresh_caches = given.fresh_caches,
      gpu = given.no_gpu and "none" or (given.gpus or given.num_gpus) and "required",
      health = {
        hip_library = given.hip_library,
        waive = { holders = given.share_gpus and "--share-gpus" or nil },
      },
      timeouts = {
        test = given.per_test_timeout,
        file = given.per_file_timeout,
        startup = given.startup_timeout,
        probe = given.timeout,
      },
      retry = { limit = given.retry_attempts and retry.upto(given.retry_attempts) },
      stop = stops,
      bundle = { image = given.image },
    },
  }
end

return flags
