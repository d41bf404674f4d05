--- pytest's -k expressions, taken apart into the entries of a skip list.
local failure = require "outlast.util.failure"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local keywords = {}

local MAX_DEPTH = 100

--- A word, or an operator with its operands.
---@class outlast.Expression
---@field word? string in lower case
---@field operator? "and"|"or"|"not"
---@field [integer] outlast.Expression
---@field text string as it is written, on one line

---@param text string
---@return string[]
local function tokens_of(text)
  local tokens, at = {}, text:find "%S"
  while at do
    local token = text:match("^[()]", at) or text:match("^[%w_:+.%[%]\\/\128-\255-]+", at)
    if not token then
      failure.raise("a -k expression cannot have: %s", words.line(text:sub(at, at + 60)))
    end
    tokens[#tokens + 1], at = token, text:find("%S", at + #token)
  end
  return tokens
end

---@param text string
---@return outlast.Expression
function keywords.parse(text)
  local tokens, at = tokens_of(text), 1
  local function refuse(wanted)
    local found = tokens[at] and ("'%s'"):format(words.line(tokens[at], 60)) or "its end"
    local place = at > 1 and (" after '%s'"):format(words.line(tokens[at - 1], 60)) or ""
    failure.raise("the -k expression needs %s%s, and has %s", wanted, place, found)
  end
  local function take(token)
    local is_next = tokens[at] == token
    at = at + (is_next and 1 or 0)
    return is_next
  end
  local function ending(expression, first)
    expression.text = table.concat(tokens, " ", first, at - 1):gsub("%( ", "("):gsub(" %)", ")")
    return expression
  end
  local parse_or
  local function parse_not(depth)
    local first = at
    if depth > MAX_DEPTH then
      failure.raise("the -k expression is nested more than %d deep", MAX_DEPTH)
    elseif take "not" then
      return ending({ operator = "not", parse_not(depth + 1) }, first)
    elseif take "(" then
      local inner = parse_or(depth + 1)
      return take ")" and inner or refuse "')'"
    elseif not tokens[at] or tables.set({ ")", "and", "or" })[tokens[at]] then
      refuse "a name"
    end
    at = at + 1
    return ending({ word = tokens[first]:lower() }, first)
  end
  local function parse_chain(operator, parse_operand, depth)
    local first, chain = at, { operator = operator }
    repeat
      table.insert(chain, parse_operand(depth))
    until not take(operator)
    return chain[2] and ending(chain, first) or chain[1]
  end
  local function parse_and(depth)
    return parse_chain("and", parse_not, depth)
  end
  function parse_or(depth)
    return parse_chain("or", parse_and, depth)
  end
  local expression = parse_or(1)
  return tokens[at] and refuse "'and' or 'or'" or expression
end

---@param expression outlast.Expression
---@param has_word fun(word: string): any
---@return boolean
function keywords.evaluate(expression, has_word)
  if expression.word then
    return has_word(expression.word) and true or false
  elseif expression.operator == "not" then
    return not keywords.evaluate(expression[1], has_word)
  end
  local deciding = expression.operator == "or"
  for _, operand in ipairs(expression) do
    if keywords.evaluate(operand, has_word) == deciding then
      return deciding
    end
  end
  return not deciding
end

---@param expression outlast.Expression
---@param found? string[] to add to
---@return string[]
function keywords.words_of(expression, found)
  found = found or {}
  found[#found + 1] = expression.word and expression.text
  for _, operand in ipairs(expression) do
    keywords.words_of(operand, found)
  end
  return found
end

---@param expression outlast.Expression
---@param operator string
---@param found outlast.Expression[] to add to
---@return outlast.Expression[]
local function operands_of(expression, operator, found)
  if expression.operator ~= operator then
    table.insert(found, expression)
    return found
  end
  for _, operand in ipairs(expression) do
    operands_of(operand, operator, found)
  end
  return found
end

--- A test runs if it satisfies every part that `and` joins. A part that a test with none of its
--- words satisfies leaves tests out. Any other part selects tests.
---@param text string
---@return { entry: string, hides: string }[] entries `hides` is true for the tests left out
---@return string? selection the other parts
function keywords.split(text)
  local entries, selecting = {}, {}
  for _, part in ipairs(operands_of(keywords.parse(text), "and", {})) do
    if not keywords.evaluate(part, function() end) then
      table.insert(selecting, "(" .. part.text .. ")")
    elseif part.operator == "not" then
      for _, hidden in ipairs(operands_of(part[1], "or", {})) do
        table.insert(entries, { entry = hidden.text, hides = hidden.text })
      end
    else
      table.insert(entries, { entry = part.text, hides = ("not (%s)"):format(part.text) })
    end
  end
  return entries, selecting[1] and table.concat(selecting, " and ")
end

return keywords
