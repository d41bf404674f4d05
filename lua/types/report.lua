---@meta outlast.core.report
--- See src/report/. Each `output_of` is called only for a result that is a failure or flaky.
local report = {}

--- Takes a long text in pieces.
---@alias outlast.Sink fun(piece: string)

---@class outlast.JunitWriting
---@field prefix string
---@field properties table<string, string> XML by node
---@field output_of fun(result: outlast.Result): string?
---@field write outlast.Sink

---@param results outlast.ResultList
---@param how outlast.JunitWriting
function report.write_junit(results, how) end

---@type fun(text: string): string
report.attribute = nil

---@type fun(line: string): string
report.record_attribute = nil

---@class outlast.RowWriting
---@field kind_of fun(result: outlast.Result): integer called for the first result of each kind
---@field output_of fun(result: outlast.Result): string?
---@field write outlast.Sink

---@param results outlast.ResultList
---@param how outlast.RowWriting
function report.write_rows(results, how) end

report.SLICES = 0

---@class outlast.LaneReading
---@field times_of fun(source: string?): number?, number? when its chart begins, and its length
---@field add_bad fun(attempt: table) gets each attempt that needs more than a count

--- The numbers of good attempts in each slice.
---@param journal string
---@param how outlast.LaneReading
---@return { source: string?, gpu: string?, [integer]: integer }[]
function report.read_lanes(journal, how) end

return report
