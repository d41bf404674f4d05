---@meta outlast.core.grid
--- The table of nodes by runs: see src/history/grid.h. Columns and sites count from 1. An outcome
--- is a letter: see model/outcomes.lua.
local grid = {}

grid.most_columns = 0

---@class outlast.Site
---@field source? string
---@field architecture? string
---@field hip? string
---@field framework? string
---@field gpu? string

--- Numbers from 1 that the caller chooses. No two scopes share a number.
---@alias outlast.SiteLabel { architecture: integer?, host: integer?, gpu: integer? }

---@alias outlast.RunCounts { failures: integer, runs: integer }

--- See src/history/trend.h. Runs are columns.
---@class outlast.TrendChange
---@field since? integer
---@field before? integer
---@field only_on? integer a label's number
---@field earlier? outlast.RunCounts
---@field later? outlast.RunCounts

---@class outlast.Trend: outlast.TrendChange
---@field failures integer
---@field runs integer
---@field node string
---@field status "broken"|"failing"|"flaky"|"fixed"|"slower"
---@field outcomes string
---@field passed_on_retry? integer
---@field last_failure? integer
---@field cause_since? integer
---@field architecture? integer a label's number
---@field seconds_before? number
---@field seconds_after? number
---@field streak? { before: integer?, first: integer, after: integer? }

---@class outlast.Grid
---@field reorder fun(self: outlast.Grid, old_positions: integer[])
---@field outcomes fun(self: outlast.Grid, node: string): string a letter for each column
---@field counts fun(self: outlast.Grid, column: integer): table<string, integer> by outcome
---@field sites fun(self: outlast.Grid, column: integer): outlast.Site[]
---@field watched fun(self: outlast.Grid, column: integer): outlast.Result?
---@field has fun(self: outlast.Grid, node: string): boolean
---@field ids fun(self: outlast.Grid): string[]
---@field close fun(self: outlast.Grid)
local Grid = {}

--- Fills a column.
---@param column integer
---@param results outlast.Table
---@param first_source? integer the number of its first source, among those of all columns
function Grid:add(column, results, first_source) end

--- Fills many columns at once: see src/history/columns.h.
---@param sources { name: string, path: string, column: integer, number: integer }[]
---@return (outlast.SourceFacts|false)[] # false for a source that needs a merge
function Grid:read(sources) end

--- The nodes whose outcomes differ, in the order in which they were added.
---@param or_may_differ? boolean also those whose results may differ in another way
---@return string[]
---@return integer total of all nodes
function Grid:differing(or_may_differ) end

--- The nodes that have passed in more than this time.
---@param seconds number
---@return table<string, number?> # the longest such time, by node
function Grid:slower_than(seconds) end

--- See src/history/cover.h.
---@param groups table<string, integer> by node
---@param is_loose? boolean
---@return table<string, outlast.KnownItem> # by node
function Grid:cover(groups, is_loose) end

--- Call this after the last change, and before the two methods below.
---@param labels table<integer, outlast.SiteLabel>[] by column and site
---@return table<integer, number?> paces by column: its tests' times, by their usual times
function Grid:prepare(labels) end

---@return outlast.Trend[] # of the nodes that are not simply good, in the order of their IDs
function Grid:trends() end

--- Of "any of these tests failed".
---@param nodes string[]
---@return outlast.TrendChange
function Grid:trend_together(nodes) end

---@param columns integer
---@param history? { by_order: boolean?, node: string? } keep each node's latest failure, and every
--- result of `node`
---@return outlast.Grid
---@return outlast.Table rows with those failures. It must not be closed before the grid
function grid.new(columns, history) end

return grid
