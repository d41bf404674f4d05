--- The list of features, for the other layers. features/init.lua fills it in, so that no other
--- module names a feature.
local features = {}

--- What a run is for. It is the same for all its launches.
---@class outlast.RunKind
---@field name string as `status` gives it
---@field title? string for messages, such as "an experiment"
---@field trial_mode? fun(): outlast.TrialMode nil if the run gives each test a verdict
---@field design? outlast.Design its arms, as recorded
---@field subjects? table<string, string> see src/merge/trials.h
---@field variables? table<string, string> for its tests, unless the shell or a policy has them
---@field takes? table<string, true?> of the options that only some kinds take on a resume
---@field marks? string[] pytest marks whose tests it needs to know: see outlast_runner.py
---@field is_part? boolean it has only some of the tests of a larger run

--- Every field is optional.
---@class outlast.Feature
---@field kind? fun(run: outlast.RunRecord): outlast.RunKind? nil unless the feature made the run
---@field observer? fun(launch: outlast.Context): outlast.Observer?
---@field after_launch? fun(launch: outlast.Context, outcome: outlast.Outcome): boolean? true if
--- it added files to the run folder; the features before it are then called again

---@type outlast.Feature[]
features.all = {}

---@param run outlast.RunRecord the first record
---@return outlast.RunKind
function features.kind_of(run)
  for _, feature in ipairs(features.all) do
    local kind = feature.kind and feature.kind(run)
    if kind then
      return kind
    end
  end
  return { name = "run" }
end

return features
