#!/usr/bin/env bash
# From tagged sentences to the tags of a new one. usage: test_tag.sh PATH_OF_EXAMPLE PATH_OF_RNN
example=$1 rnn=$2
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

# Some words have several tags, which only their neighbours tell apart.
printf '%s\n' {we/PRON,they/PRON,'the/DET cooks/NOUN'}' '{,'can/AUX '}{fish,watch,can}'/VERB '{,'the/DET '}{fish,can,watch}/NOUN |
    grep -vx 'they/PRON can/AUX fish/VERB the/DET can/NOUN' |
    awk '{ print NR * 37 % 107 "\t" $0 }' | sort -n | cut -f 2 | sed 's/$/\n/;s/ /\n/g;s|/| |g' >tagged
prints $'they PRON\ncan AUX\nfish VERB\nthe DET\ncan NOUN' "$example" tagger 600 they can fish the can <tagged 2>log
mentions transitions "$rnn" info tagger
refuses 'line 2 has no tag' "$example" other 1 a <<<$'a DET\nb'
