--- Runs several searches at once, so that they share the GPUs. Each is a coroutine, which waits
--- whenever it needs a trial that has not run. A search has one trial at a time: its run never had
--- two copies of a test at once, and they may interfere.
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"

--- A search may change its fields between its trials.
---@class outlast.Search
---@field run fun(self: outlast.Search)
---@field priority number the lowest goes first, and then the earliest in the list
---@field seconds number how long a trial is likely to take
---@field gpu? string the name of the GPU that its trials keep to, while that GPU is usable

---@class outlast.SearchesOptions
---@field budget? number seconds, over all launches
---@field title string a format for the number of searches that have ended, and the number of all

---@class outlast.Turn
---@field search outlast.Search
---@field thread thread
---@field series? outlast.Series of the trial that it waits for; nil once it has ended
---@field number? integer of that trial
---@field gpu? integer the position of the GPU that the trial is on; nil until it is queued

---@class outlast.Searches: outlast.Observer
---@field private runner outlast.TrialRunner
---@field private launch outlast.Launch
---@field private turns outlast.Turn[]
---@field private running outlast.Turn[]
---@field private title string
---@field private deadline number by system.steady
---@field private ended integer how many searches
local Searches = {}
Searches.__index = Searches

--- Runs a search until it needs a trial.
---@private
---@param turn outlast.Turn
---@param ... any for the search
function Searches:advance(turn, ...)
  turn.gpu = nil
  self.running = tables.without(self.running, function(each)
    return each == turn
  end)
  local ok, series, number = coroutine.resume(turn.thread, ...)
  if not ok then
    error(series, 0)
  end
  turn.series, turn.number = series, number
  self.ended = self.ended + (series and 0 or 1)
end

--- The position of the GPU for each name that has room for a trial, and under "" that of the GPU
--- with the fewest trials. A GPU that is full has `false`, and one that is lost has no entry.
---@private
---@return table<string, integer|false?>
function Searches:free_gpus()
  local all, load, free = self.launch.gpu_set.all, {}, {}
  for _, turn in ipairs(self.running) do
    load[turn.gpu] = (load[turn.gpu] or 0) + 1
  end
  local room, least = math.ceil(self.launch.jobs / #self.launch.gpu_set:usable()), math.huge
  for index, state in ipairs(all) do
    local count = load[index] or 0
    if not state:is_lost() then
      free[state.name or ""] = count < room and index
      if count < least then
        least, free[""] = count, count < room and index
      end
    end
  end
  return free
end

--- The most urgent search that can start a trial now, and the GPU for it.
---@private
---@return outlast.Turn?
---@return integer?
function Searches:choose()
  local free, best, its_gpu = self:free_gpus(), nil, nil
  for _, turn in ipairs(self.turns) do
    local is_waiting = turn.series and not turn.gpu
    if is_waiting and not (best and best.search.priority <= turn.search.priority) then
      local gpu = free[turn.search.gpu or ""]
      gpu = gpu == nil and free[""] or gpu
      if gpu then
        best, its_gpu = turn, gpu
      end
    end
  end
  return best, its_gpu
end

---@private
function Searches:fill()
  while #self.running < self.launch.jobs and not self.launch:is_stopping() do
    local turn, gpu = self:choose()
    if not turn then
      break
    elseif system.steady() + turn.search.seconds > self.deadline then
      self:advance(turn, "budget")
    elseif self.runner:queue(turn.series, turn.number, gpu) then
      self.running[#self.running + 1], turn.gpu = turn, gpu
    else
      self:advance(turn)
    end
  end
  self.launch.progress:retitle(self.title:format(self.ended, #self.turns))
end

--- A trial has ended once it has begun, and no worker has it any longer.
function Searches:tick()
  local is_active = {}
  for _, activity in ipairs(self.launch.activities) do
    is_active[activity.arm or ""] = true
  end
  for _, turn in ipairs(self.running) do
    local arm = turn.series.arm_env.arm
    local trial = self.runner.trials:get(arm, turn.series.node, turn.number)
    if (trial.outcome or trial.reached) and not is_active[arm] then
      self:advance(turn)
    end
  end
  self:fill()
end

---@param attempt outlast.Attempt
function Searches:attempt(attempt)
  for _, turn in ipairs(self.running) do
    if turn.series.arm_env.arm == attempt.arm then
      self.runner:observe(turn.series, attempt)
    end
  end
end

---@param all outlast.Search[]
function Searches:run(all)
  self.launch:begin_tests()
  self.launch.progress:begin(self.title:format(0, #all))
  for index, search in ipairs(all) do
    self.turns[index] = { search = search, thread = coroutine.create(search.run) }
    self:advance(self.turns[index], search)
  end
  self:fill()
  while self.running[1] do
    self.launch:supervise(self.launch.jobs, nil, self)
    for _, turn in ipairs(self.running) do
      self:advance(turn)
    end
    self:fill()
  end
  for _, turn in ipairs(self.turns) do
    if turn.series then
      self:advance(turn, "unfinished")
    end
  end
end

--- Returns when every search has ended. A trial that would not end within the budget is not begun.
---@param runner outlast.TrialRunner
---@param all outlast.Search[]
---@param options outlast.SearchesOptions
return function(runner, all, options)
  local left = (options.budget or math.huge) - runner.launch.results.elapsed
  setmetatable({
    runner = runner,
    launch = runner.launch,
    title = options.title,
    turns = {},
    running = {},
    deadline = system.steady() + left,
    ended = 0,
  }, Searches):run(all)
end
