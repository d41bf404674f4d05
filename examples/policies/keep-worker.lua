-- A plain assertion failure does not damage the process, so keep the worker. A failure with a
-- signature, such as a GPU error, may have corrupted the process.
return {
  restart = function(attempt)
    return attempt.signature ~= nil or not attempt.message:find "^[Aa]ssert"
  end,
}
