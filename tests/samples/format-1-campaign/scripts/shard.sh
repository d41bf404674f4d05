#!/bin/sh
exec /srv/campaign/outlast submit --out /srv/campaign --as-job shard
