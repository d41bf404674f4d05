---@meta outlast.core.merge
local merge = {}

---@alias outlast.SourceKind "run"|"jsonl"|"junit"|"json_report"|"run_tests"

--- Facts from reading a source: see src/merge/source.h. A time that is not known is 0.
---@class outlast.SourceFacts: outlast.Counts
---@field kind outlast.SourceKind|"unknown"
---@field problem? string why a file that was found could not be read to its end
---@field unnamed integer
---@field undated integer
---@field began number
---@field ended number
---@field cut_short boolean
---@field is_pipe boolean
---@field local_time boolean
---@field warnings { text: string, line: integer, count: integer }[]
---@field journal? outlast.JournalFacts
---@field others? outlast.JournalFacts for a source that is not a journal: its `lines` are incidents

---@param sources { name: string, path: string, is_found: boolean? }[]
---@param by_order boolean?
---@param other? outlast.Table more IDs that JUnit's names may refer to
---@param across_architectures boolean?
---@return outlast.Table
---@return outlast.SourceFacts[]
---@return integer kept how many verdicts were kept over a later verdict from another architecture
--- or program
function merge.read(sources, by_order, other, across_architectures) end

return merge
