#!/usr/bin/env bash
# The dates of a series: their forms, their order and their gaps. usage: test_series.sh PATH_OF_RNN
# shellcheck disable=SC2016 # awk and the messages have their own dollars and backquotes
rnn=$1
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

"$rnn" create start --input-size 1 gru:2 dense:1
"$rnn" train start - --window 2 --epochs 1 -o trained &>log < <(echo value && seq 20)

# series HEADING DATE...
series() { echo "$1;value" && printf '%s;1\n' "${@:2}"; }
# next HEADING DATE...: what it says on standard error, and the dates of two further steps.
next() { series "$@" | "$rnn" forecast trained - --horizon 2 ${order:+--date-order "$order"} 2>&1 | sed '/^step,/d;/^[12],/{s/^[12],//;s/,\?[^,]*$//}' | xargs; }
goes_on() { prints "$1" next "${@:2}"; }

goes_on '2024-02-29 2024-03-01' Date 2024-02-26 2024-02-27 2024-02-28
goes_on '2024-02-29 2024-03-01' '' 2024/2/26 2024/2/27 2024/2/28
goes_on '2024-02-29 2024-03-01' Tag 26.02.2024 27.02.2024 28.02.2024
goes_on '2024-02-29 2024-03-01' when 2/26/2024 2/27/2024 2/28/2024
goes_on '2024-02-29 2024-03-01' when 'Monday, February 26th, 2024' '27 Feb 2024' 28-FEB-2024
goes_on '2024-02-29 2024-03-01' date 20240226 20240227 20240228
goes_on '2024-02-29 2024-03-01' 'year;month;day' '2024;2;26' '2024;2;27' '2024;2;28'
goes_on '2024-01 2024-02' Month 2023-10 2023-11 2023-12
goes_on '2024-01 2024-02' Month 'Oct 2023' 'Nov 2023' 12/2023
goes_on '2024-02-29 2024-03-31' Month 2023-11-30 2023-12-31 2024-01-31
goes_on '2024-01 2024-04' Quarter 2023Q2 '2023-Q3' 'Q4 2023'
goes_on '2024-01 2024-04' 'year;quarter' '2023.0;2.0' '2023.0;3.0' '2023.0;4.0'
goes_on '2024-03-25 2024-04-22' Date 2024-01-01 2024-01-29 2024-02-26
goes_on '2024-05-30 2024-06-30' Date 2024-02-29 2024-03-28 2024-04-30
goes_on '2023-01 2023-02' Month 202210 202211 202212
goes_on '2023-01 2023-02' date 2022.10 2022.11 2022.12
goes_on '2024-04-01 2024-04-02' timestamp 20240329 20240330 20240331
goes_on '2024-04-01 2024-04-02' date 240329 240330 240331
goes_on '2024-01-01 16:00:00 2024-01-01 16:10:00' timestamp 202401011530 202401011540 202401011550
goes_on '2024-01-05 00:00:00 2024-01-05 01:00:00' date 2024010421 2024010422 2024010423
goes_on '2024-01-05 01:00:00 2024-01-05 02:00:00' 'Time;Date' '22:00;2024-01-04' '23:00;2024-01-04' '0:00;2024-01-05'
goes_on '2024-01-05 01:00:00 2024-01-05 02:00:00' 'Year;Date;Hour' '2024;20240104;22' '2024;20240104;23' '2024;20240104;24'
goes_on '2021-01-04 2021-01-11' Week 2020-W51 2020-W52 2020-W53
goes_on '2021-01-04 2021-01-11' 'year;week' '2020;51' '2020;52' '2020;53'
goes_on '2003-03-30 2003-04-30' Date 2002-12-30 2003-01-30 2003-02-28
goes_on '2024-06-18 2024-07-30' Date 2024-01-01 2024-02-12 2024-03-25 2024-05-07
goes_on '1700000000173456 1700000000174456' time_us 1700000000{170,171,172}456
goes_on '2009 2010' YEAR 2006 2007 2008
goes_on '0.4 0.5' time 0.1 0.2 0.3
goes_on '2024-01-01 00:00:00 2024-01-01 01:00:00' at '12/31/2023 9:00 PM' '12/31/2023 10:00 PM' '12/31/2023 11:00 PM'
goes_on '2024-01-01 00:00:00 2024-01-01 00:00:30' 'Date;Time' '31/12/2023;23:58:30' '31/12/2023;23:59:00' '31/12/2023;23:59:30'
goes_on '10:00:01.500000 10:00:02' Time 10:00:00 10:00:00.5 10:00:01
# Summer time ends.
goes_on '2023-10-29 03:00:00+01:00 2023-10-29 04:00:00+01:00' at 2023-10-28T23:00Z 2023-10-29T02:00+02:00 2023-10-29T02:00+01:00
# Without centuries the order is checked, but no date is given.
goes_on '' Date 24-Jan-30 24-Jan-31 24-Feb-01
goes_on '' Month Nov-99 Dec-99 Jan-00
refuses 'out of order' next Month Nov-68 Jan-69 Dec-68

# The day and the month are told apart by the series' sense, or else asked for.
goes_on '2024-02-01 2024-03-01' Month 01/11/2023 01/12/2023 01/01/2024
refuses 'pass `--date-order dmy` or `--date-order mdy`' next Date 01/02/2023 01/03/2023 01/04/2023
order=dmy goes_on '2023-05-01 2023-06-01' Date 01/02/2023 01/03/2023 01/04/2023
order=mdy goes_on '2023-01-05 2023-01-06' Date 01/02/2023 01/03/2023 01/04/2023

goes_on 'rnn: the dates have no weekends, so a Monday is the step after a Friday 2024-01-15 2024-01-16' \
    Date 2024-01-{01..05} 2024-01-{08..12}
mentions 'gap in the dates before line 4, from 2024-01-02 to 2024-01-09' next Date 2024-01-{01,02,09,10,11}
mentions 'window that has a gap' next Date 2024-01-{01,02,03,09}
mentions 'order is not checked' next Day 'Jan 30' 'Jan 31' 'Feb 01'
mentions 'line 5 comes early' next time 10 20 30 31
refuses 'the newest comes first' next 'Local time' '2024-01-0'{9,8,7}' 00:00 EST'
refuses 'the newest comes first' next DATE_TIME_UTC 17000000{30,20,10}
refuses 'as a missing value would be' "$rnn" forecast trained - <<<$'value\n1\n\n2\n3'

refuses 'line 4 has 2024-01-02, which is not later than 2024-01-03 on line 3' next Date 2024-01-{01,03,02,04}
refuses 'line 4 has 2024-01-02, which is not later' next Date 2024-01-{01,02,02,03}
refuses 'the newest comes first' next Date 2024-01-{04..01}
refuses 'line 4 has 2023-02-29' next Date 2023-02-{27..29} 2023-03-01
refuses 'line 3 has  in the column Date' next Date 2024-01-01 '' 2024-01-{03,04}
numbered=$'Date,2019\n2024-01-01,1\n2024-01-02,2\n2024-01-03,3'
refuses 'is a heading, pass `--skip-lines 1`' "$rnn" train start - --window 1 -o unused <<<"$numbered"
mentions 'held-out' "$rnn" train start - --window 1 --epochs 1 -o numbered --skip-lines 1 <<<"$numbered"
for missing in '' NA nan inf '?'; do
    refuses 'line 3 has' "$rnn" forecast trained - < <(series Date 2024-01-0{1..5} | sed "3s/1\$/$missing/")
done
mentions step,value "$rnn" forecast trained - --date-column none < <(series Date 2024-01-{04..01})
mentions 1,40, "$rnn" forecast trained - --date-column n < <(series n 10 20 30)

# No window lies across a gap: runs of 10 and 8 lines have 7 and 5 windows with their targets.
series Date 2024-01-{01..10} 2024-01-{21..28} >gap.csv
train=("$rnn" train start gap.csv --epochs 1 -o new --overwrite)
mentions $'before line 12, from 2024-01-10 to 2024-01-21\nrnn: holding out 2 of 12 windows' "${train[@]}" --window 3
mentions 'holding out 2 of 15 windows' "${train[@]}" --window 3 --ignore-gaps
refuses 'at most 10 between its gaps' "${train[@]}" --window 10
