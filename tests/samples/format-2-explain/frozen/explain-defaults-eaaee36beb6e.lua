-- For a run that began with a release whose default policy lacks some of `explain`.
return function(host)
  local default = load(require("outlast.core.system").embedded("policies")["default.lua"])()(host)
  return { explain = default.explain }
end
