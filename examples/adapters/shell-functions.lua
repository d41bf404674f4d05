-- Each function named test_* in a file named *_test.sh is a case, which bash runs with `set -e`.
--   outlast run --adapter examples/adapters/shell-functions.lua examples/adapters
---@type outlast.Adapter
return {
  accepts = function(path)
    return path:find "_test%.sh$"
  end,
  list = { "bash", "-c", 'source "$0" && { compgen -A function test_ || true; }', "{file}" },
  run = { "bash", "-ec", 'source "$0"; "$@"', "{file}", "{case}", "{arguments}" },
  skip_status = 77,
}
