-- Keeps one comment on a GitHub issue up to date with the run's report, through `gh`.
--   GH_REPO=owner/name ISSUE=12 outlast run test --policy github-comment.lua
-- The comment's number is kept in the run folder, so a resume goes on with the same comment.
local UPDATE = [[
set -e
"$1" report "$2" --format md > "$2/comment.md"
cd "$2"
if [ -s comment.id ]; then
  gh api --silent -X PATCH "repos/$GH_REPO/issues/comments/$(cat comment.id)" -F body=@comment.md
else
  id=$(gh api "repos/$GH_REPO/issues/$ISSUE/comments" -F body=@comment.md --jq .id)
  echo "$id" > comment.id
fi
]]

return {
  progress_interval = 300,
  on_progress = function(run)
    if os.getenv "GH_REPO" and os.getenv "ISSUE" then
      return { "sh", "-c", UPDATE, "sh", run.outlast, run.folder }
    end
  end,
}
