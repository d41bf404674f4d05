--- The data behind the HTML report's list of tests: see page/report.js.
local json = require "outlast.core.json"
local lines = require "outlast.report.lines"
local vocabulary = require "outlast.vocabulary"
local words = require "outlast.words"

--- Of all the output in a page. Each failure gets an equal share, within these bounds.
local OUTPUT_BUDGET, LEAST_OUTPUT, MOST_OUTPUT = 24 << 20, 512, 64 << 10

--- The start says what ran, and the end how it died.
---@param output string
---@param most integer bytes
---@return string
local function shortened(output, most)
  if #output > most then
    local gap = "\n--- %s left out here; `outlast show` has them ---\n"
    output = output:sub(1, most // 4)
      .. gap:format(words.bytes(#output - most))
      .. output:sub(most // 4 - most)
  end
  return words.plain(output)
end

---@param data outlast.Report
---@param members outlast.Members
---@return table<string, integer> # by node, its cause's position
local function causes_by_node(data, members)
  local positions = {}
  for position, cause in ipairs(data.causes) do
    for _, node in ipairs(members[cause]:ids()) do
      positions[node] = position
    end
  end
  return positions
end

--- JSON that is safe within a <script>. A text that many tests share is in it once.
---@param merged outlast.Merged
---@param data outlast.Report
---@param members outlast.Members
---@return string
return function(merged, data, members)
  local texts, positions = { "" }, { [""] = 0 }
  local function shared(text)
    text = text or ""
    if not positions[text] then
      positions[text], texts[#texts + 1] = #texts, text
    end
    return positions[text]
  end
  local share = OUTPUT_BUDGET // math.max(#data.failures + #data.flaky, 1)
  local most, causes, tests =
    math.max(LEAST_OUTPUT, math.min(share, MOST_OUTPUT)), causes_by_node(data, members), {}
  for result in merged:each() do
    local suite = vocabulary.suite_of(result.node)
    local output = (result.flaky or vocabulary.is_failure(result)) and merged:output_of(result)
    local tags = { table.unpack(result.signals) }
    tags[#tags + 1] = result.reason
    tags[#tags + 1] = result.flaky and "flaky" or nil
    tags[#tags + 1] = result.known and "known" or nil
    tags[#tags + 1] = result.quarantined and "quarantined" or nil
    tests[#tests + 1] = {
      shared(suite),
      result.node:sub(#suite + 1),
      shared(result.state),
      shared(table.concat(tags, " ")),
      result.attempts,
      result.duration,
      shared((result.signature or result.message) and lines.cause(result)),
      causes[result.node] or 0,
      shared(result.known and lines.known(result)),
      shared(result.source and lines.origin(result)),
      shared(output and shortened(output, most) or nil),
    }
  end
  local names = {}
  for position, cause in ipairs(data.causes) do
    names[position] = words.line(lines.cause_name(cause), 80)
  end
  return (json.encode({ texts = texts, tests = tests, causes = names }):gsub("<", "\\u003c"))
end
