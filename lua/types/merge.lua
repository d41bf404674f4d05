---@meta outlast.core.merge
local merge = {}

--- What reading a source showed: see src/merge/source.h. A time that is not known is 0.
---@class outlast.SourceFacts: outlast.Counts
---@field kind "run"|"jsonl"|"junit"|"run_tests"
---@field unnamed integer
---@field undated integer
---@field began number
---@field ended number
---@field cut_short boolean
---@field is_pipe boolean
---@field local_time boolean
---@field warnings { text: string, line: integer, count: integer }[]
---@field journal? outlast.JournalFacts
---@field others? outlast.JournalFacts of any other source: its `lines` are incidents

---@param sources { name: string, path: string }[]
---@param by_order boolean?
---@param suites string[] files that JUnit's dotted names may stand for
---@param across_architectures boolean?
---@return outlast.Table
---@return outlast.SourceFacts[]
---@return integer kept verdicts that a later one of another architecture or program did not replace
function merge.read(sources, by_order, suites, across_architectures) end

return merge
