--- Collecting each file in a process of its own, and journaling its plan.
local pytest = require "outlast.run.pytest"
local words = require "outlast.words"

--- A file that fails, or is skipped whole, has one result under its own path.
---@param launch outlast.Launch
---@param selection outlast.Selection
---@param holds outlast.Holds
---@param listing outlast.Listing
---@return string[] selected
---@return integer elsewhere
local function record_file(launch, selection, holds, listing)
  local suite = listing.suite
  -- Every shard records an error, since each has lost its own part of the file.
  if listing.state == "skipped" and not selection:fits_regex(suite) then
    return {}, 0
  elseif listing.state == "skipped" and not selection:in_shard(suite) then
    return {}, 1
  end
  local hold = holds:of_suite(suite)
  if hold then
    launch:miss(suite, hold.reason, hold.message)
  else
    local result = {
      event = "result",
      node = suite,
      state = listing.state,
      duration = listing.duration or 0,
      attempts = 0,
      flaky = false,
      signals = { listing.signal },
      signature = listing.signature,
      message = listing.message,
      output = listing.output,
    }
    launch:append(result)
    launch.progress:announce(result)
  end
  return { suite }, 0
end

--- "collected" comes last, so a file is collected again unless all of this reached the journal.
---@param launch outlast.Launch
---@param selection outlast.Selection
---@param holds outlast.Holds
---@param listing outlast.Listing
local function record_listing(launch, selection, holds, listing)
  local suite, nodes = listing.suite, listing.nodes or {}
  local selected, elsewhere, unmatched
  if listing.state then
    selected, elsewhere = record_file(launch, selection, holds, listing)
  else
    selected, elsewhere, unmatched = selection:choose(suite, nodes)
  end
  launch:append { event = "plan", suite = suite, nodes = selected }
  launch:append {
    event = "collected",
    suite = suite,
    state = listing.state,
    tests = #nodes,
    elsewhere = elsewhere,
    unmatched = unmatched and unmatched[1] and unmatched,
  }
  launch.progress:step()
end

--- Collects the files that have no plan on this build.
---@param launch outlast.Launch
---@param survey outlast.Survey
---@param selection outlast.Selection
---@param holds outlast.Holds
return function(launch, survey, selection, holds)
  local collected, count = launch.results:collections(), 0
  for _, suite in ipairs(survey.suites) do
    local own = launch.results:get(suite)
    local released = own and own.state == "missed" and not holds:of_suite(suite)
    if not collected[suite] or released then
      launch.supervisor:add { recipe = pytest.file_recipe(launch, survey, suite) }
      count = count + 1
    end
  end
  if count == 0 then
    return
  end
  launch.progress:begin("collecting " .. words.count(count, "file"), count)
  launch:supervise(math.max(launch.policy.jobs, launch.policy.collect_jobs), function(listing)
    record_listing(launch, selection, holds, listing)
  end)
  launch:reread()
end
