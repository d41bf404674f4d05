--- Starts an audit: reads its lists, and freezes them with the decorators to lift.
local entries = require "outlast.features.audit.entries"
local failure = require "outlast.util.failure"
local json = require "outlast.core.json"
local keywords = require "outlast.features.audit.keywords"
local request = require "outlast.engine.request"
local run = require "outlast.engine"
local say = require "outlast.util.say"
local skip_lists = require "outlast.features.audit.skip_lists"
local tables = require "outlast.util.tables"

---@class outlast.AuditOptions: outlast.Options
---@field trials? integer
---@field no_lift? boolean

--- What an audit is about beside its policies, as its first record has it.
---@class outlast.AuditRequest
---@field lists outlast.Frozen a list of outlast.SkipEntry
---@field trials? integer
---@field lift table<string, string> as in a policy
---@field marks string[] whose tests the workers report

---@class outlast.AuditOutcome: outlast.Outcome, outlast.Audit

--- A word of -k also matches marks and attributes. Most words are tests' names, which those lack.
---@param listed outlast.SkipEntry[]
---@param lift table<string, string>
---@return string[]
local function marks_to_report(listed, lift)
  local marks = {}
  for name in pairs(lift) do
    marks[entries.MARK .. name] = true
  end
  for _, each in ipairs(listed) do
    for _, word in ipairs(each.hides and keywords.words_of(keywords.parse(each.hides)) or {}) do
      marks["~" .. word:lower()] = not word:lower():find "^test" or nil
    end
  end
  return tables.keys(marks)
end

---@param options outlast.AuditOptions
---@return outlast.Outcome
return function(options)
  if not (options.targets or {})[1] and not (options.pytest_args or {})[1] then
    failure.raise "name the suite to audit, such as `outlast audit tests --policy gfx1250.lua`"
  end
  local listed, arguments = skip_lists.take_from(options.pytest_args or {})
  for _, path in ipairs(options.exclude or {}) do
    local own = skip_lists.read(path)
    if not own[1] then
      say("%s lists no tests", path)
    end
    listed = tables.join(listed, own)
  end
  local usual = tables.overlay(options, { exclude = {}, pytest_args = arguments })
  return run.start(usual, {
    request = request.digest(
      usual,
      { audit = listed, trials = options.trials, lift = options.no_lift }
    ),
    complete = function(settings, first, folder)
      local lift = not (options.no_lift or first.adapter) and settings.stack.policy.lift or {}
      first.audit = first.audit
        or {
          lists = folder:freeze_list("skip-lists", listed),
          trials = options.trials,
          lift = json.object(tables.overlay(lift)),
          marks = marks_to_report(listed, lift),
        }
    end,
  })
end
