-- A plain assertion leaves the process sound, so save its restart. Anything with a signature, a
-- GPU error for instance, may have poisoned it.
return {
  restart = function(attempt)
    return attempt.signature ~= nil or not attempt.message:find "^[Aa]ssert"
  end,
}
