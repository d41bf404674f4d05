--- The data behind the HTML report's list of tests: see page/report.js.
local json = require "outlast.core.json"
local phrases = require "outlast.text.phrases"
local states = require "outlast.model.states"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

--- Of all the output in a page. Each failure gets an equal share, within these bounds.
local OUTPUT_BUDGET, MIN_OUTPUT, MAX_OUTPUT = 24 << 20, 512, 64 << 10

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
    math.max(MIN_OUTPUT, math.min(share, MAX_OUTPUT)), causes_by_node(data, members), {}
  for result in merged:each() do
    local suite = test_ids.suite_of(result.node)
    local output = (result.flaky or states.is_failure(result)) and merged:output_of(result)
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
      shared((result.signature or result.message) and phrases.cause(result)),
      causes[result.node] or 0,
      shared(result.known and phrases.known(result)),
      shared(result.source and phrases.origin(result)),
      shared(output and shortened(output, most) or nil),
    }
  end
  local names = {}
  for position, cause in ipairs(data.causes) do
    names[position] = words.line(phrases.cause_name(cause), 80)
  end
  return (json.encode({ texts = texts, tests = tests, causes = names }):gsub("<", "\\u003c"))
end
