-- Keeps one comment on a GitHub issue up to date with the run's report, through `gh`.
--   GH_REPO=owner/name ISSUE=12 outlast run test --policy github-comment.lua
-- A marker saved in the run folder identifies the comment after a resume, or if the command that
-- created the comment was killed before it got GitHub's response.
local UPDATE = [[
set -e
cd "$2"
issues="repos/$GH_REPO/issues"
if [ ! -s comment.md ]; then
  echo "<!-- $(cat /proc/sys/kernel/random/uuid) -->" > comment.md
elif [ ! -s comment.id ]; then
  marked="first(.[] | select(.body | startswith(\"$(head -n 1 comment.md)\")) | .id)"
  id=$(gh api --paginate "$issues/$ISSUE/comments" --jq "$marked")
  printf %s "$id" > comment.id
fi
"$1" report "$2" --update comment.md
if [ -s comment.id ]; then
  gh api --silent -X PATCH "$issues/comments/$(cat comment.id)" -F body=@comment.md
else
  id=$(gh api "$issues/$ISSUE/comments" -F body=@comment.md --jq .id)
  printf %s "$id" > comment.id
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
