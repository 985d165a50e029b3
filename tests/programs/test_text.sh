#!/usr/bin/env bash
# Text as people save it, and the advice of each refusal. usage: test_text.sh PATH_OF_RNN
rnn=$1
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

write_sum dict
"$rnn" convert dict sum --select :identity
sums=$'2.5\n-0.5'
run_csv() { printf '%b' "$1" | "$rnn" run sum - "${@:2}"; }
run_tokens() { printf '%b' "$1" | "$rnn" run "$demo_model" - --argmax "${@:2}"; }

prints "$sums" run_csv '0.5,1\n-3,0\n'
prints "$sums" run_csv '\xef\xbb\xbf"a, b",c\r\n"0.5", +1\r\n\r\n-3e0,0,\r\n\r\n'
prints "$sums" run_csv 'Sensor log\n\nleft;right\n0,5;1\n-3;0'
prints "$sums" run_csv 'Sensor log\n\nleft right\n0.5 1\n-3 0'
prints "$sums" run_csv 'Sensor log,\n,\nleft,right\n0.5,1\n-3,0'
prints "$sums" run_csv '# 2 columns\n0.5\t1\r-3\t0\r'
prints "$sums" run_csv '0.5,1\r\r\n-3,0\r\r\n'
prints "$sums" run_csv '  0.5   1\n -3     0\n'
prints -0.5 run_csv '0.5,1\n-3,0\n' --last-step
refuses 'line 1 has "o.5"' run_csv 'o.5,1\n-3,0\n'
refuses 'line 2 has ""' run_csv '0.5,1\n,0\n'
refuses 'line 2 has 3 values' run_csv '0.5,1\n1,2,3\n'
refuses 'may group thousands' run_csv '1,234;1\n2;3\n'
refuses 'digits are grouped' run_csv '"1,234.5",1\n2,3\n'
refuses 'has "+-5"' run_csv '+-5,1\n'
refuses 'line 1 has 1e+40, which is too large' run_csv '1e40,1\n'
refuses 'no numbers' run_csv 'a,b\n'
refuses 'CSV UTF-8' run_csv '\xff\xfe1\0,\x002\0'
refuses 'it is audio' run_csv 'RIFF\0\0\0\0WAVE'
refuses 'If it is a model' "$rnn" run sum dict
refuses 'rnn: cannot open "absent": No such file' "$rnn" info absent
refuses 'absent.csv: No such file' "$rnn" run sum absent.csv

# The columns that were named, or none.
prints "$sums" run_csv 'time,b,a\n10:00,1,0.5\n10:01,0,-3\n' --columns a,2
prints "$sums" run_csv 'B,A,note\n1,0.5,"x;\ny"\n0,-3,"z;"\n' --columns a,b
prints "$sums" run_csv '# a b c\n0.5 1 9\n-3 0 9\n' --columns a,b
prints "$sums" run_csv '# c, a, b\n# by hand\n9 0.5 1\n9 -3 0\n' --columns a,b
prints "$sums" run_csv 'Station,17\nb,a,2020\n1,0.5,9\n0,-3,9\n' --columns a,b
prints "$sums" run_csv 'day,a,b\nMon,0.5,1\nTue,-3,0\n'
refuses 'line 2 has "True"' run_csv 'id,a,holiday\n1,0.5,True\n2,-3,False\n'
refuses 'line 2 has "USD 5"' run_csv 'id,a,price\n1,0.5,USD 5\n2,-3,USD 6\n'
for table in '"a" "b"\n"1" 0.5 1\n"2" -3 0\n' '"","a","b"\n"x",0.5,1\n"y",-3,0\n' ',a,b\n0,0.5,1\n1,-3,0\n'; do
    prints "$sums" run_csv "$table" --columns a,b
    prints "$sums" run_csv "$table"
done
refuses 'line 3 has 4 cells' run_csv 'day,sales,a\nMon,950,0.5\nTue,1,250,0.5\n' --columns sales,a
refuses 'line 3 has 4 cells' run_csv 'day,sales,a\nMon,950,0.5\nTue,1,250,0.5\n' --columns 2,3
refuses 'line 2 has 4 cells' run_csv 'day,sales,a\nMon,1,950,0.5\nTue,1,250,0.5\n' --columns sales,a
refuses 'line 3 has 2 cells' run_csv 'a b c\n1 2 3\n2 3\n' --columns a,b
refuses "another's number" run_csv '0,1,2\n1,2,3\n' --skip-lines 1 --columns 1,2

# No step is skipped: not at the start, in the middle or at the end.
for cell in '' NA n/a '?' '<0.5' '#DIV/0!' lost; do
    refuses 'line 2 has' run_csv "a,b\n$cell,$cell\n1,1\n"
    refuses 'line 2 has' run_csv "day,a,b\nMon,$cell,$cell\nTue,1,1\n" --columns a,b
    refuses 'line 1 ' run_csv "Mon,$cell,$cell\nTue,1,1\n" --columns 2,3
    refuses 'line 1 has' run_csv "$cell\t$cell\n1\t1\n"
    refuses 'line 2 has' run_csv "1\t1\n$cell\t$cell\n1\t1\n"
    refuses 'line 3 has' run_csv "a,b\n1,1\n$cell,$cell\n"
done
refuses 'line 2 has "low"' run_csv 'a,b\nlow,high\n1,1\n'
refuses 'line 2 opens a quote' run_csv 'a,b,note\n1,1,"\n2,2,"\n3,3,x\n' --columns a,b
refuses 'line 2 has "lost"' run_tokens 'id\nlost\n2\n0\n'
refuses 'line 1 has "c"' run_tokens 'c a t\n2 0 19\n14 23\n'
refuses 'line 3 has only empty cells' run_tokens '2\n0\n""\n'
refuses '--tokens: line 1 has "cat"' "$rnn" run "$demo_model" --tokens $'cat\n2'
prints "$sums" run_csv 'day,a,b\nMon,0.5,1\nTue,-3,0\n,,\n' --columns a,b

# Lengths and attention are counted, so a line that was lost or added shows.
save batch.npy 3,2,1 {1..6}
"$rnn" create attends --input-size 1 augru:2
attend() { printf '%b' "$1" | "$rnn" run attends batch.npy --attention - "${@:2}"; }
prints "$(attend '0,1\n1,0\n0.5,0\n')" attend 'a;b\n0;1\n\n1;0\n0,5;0\n;\n'
refuses 'line 2 has 1 values, but line 1 has 2' attend '0,1\n1\n0,0,1\n'
refuses 'line 2 has "n/a"' attend 'a,b\nn/a,n/a\n0,1\n1,0\n0,0\n'
refuses 'line 2 has "?"' attend '0,1\n1,0\n0,0\n' --lengths <(printf 'length\n?\n1\n2\n')

# Each piece of advice, followed.
advises 1 "$sums" run_csv '0,1\n0.5,1\n-3,0\n'
advises 2 $'2\n4.5\n1.5' run_csv '0,1\n0.5,1\n-3,0\n'
advises 1 "$sums" run_csv 'id,2020,2021\n7,0.5,1\n8,-3,0\n' --columns 2,3
advises 1 "$sums" run_csv ',0,1\n0,0.5,1\n1,-3,0\n'
advises 1 "$sums" run_csv 'a,b\nm/s,kg\n-,-\n0.5,1\n-3,0\n' --columns a,b
advises 1 "$sums" run_csv '7,7\na,b\n0.5,1\n-3,0\n' --columns a,b
advises 1 "$sums" run_csv 'time,a,b\n10:00,0.5,1\n10:01,-3,0\n'
advises 1 "$sums" run_csv 'Log,\n,\n0.5,1\n-3,0\n'
advises 1 "$sums" run_csv 'a,b\r\n0.5,1\r\n-3,0\r\n\r\nSource: a lab\r\nend\r\n\r\n'
advises 1 "$sums" run_csv '0.5 1\n-3 0\n# the end\n'
advises 1 "$sums" run_csv 'a,b\n0.5,1\n-3,0\n,\n'
advises 1 "$sums" run_csv 'day,a,b\nMon,0.5,1\nTue,-3,0\nTotal,-2.5,1\n' --columns a,b
advises 2 "$sums"$'\n-1' run_csv 'day,a,b\n1,0.5,1\n2,-3,0\nSumme,-2.5,1\n' --columns a,b
"$rnn" create single --input-size 1 gru:1
run_single() { printf '%b' "$1" | "$rnn" run single - "${@:2}"; }
advises 1 "$(run_single 'wind speed\n0.5\n1.25\n')" run_single '0,5\n1,25\n'
advises 2 "$(run_single '0.5\n1.25\n')" run_single 'a\n\n0.5\n1.25\n'

# What the program writes for several sequences is never taken for one.
advises 1 "$sums"$'\n\n\n3' run_csv '0.5,1\n-3,0\n\n\n1,1\n'
advises 2 "$sums"$'\n2.5' run_csv '0.5,1\n-3,0\n\n1,1\n'
advises 1 "$sums"$'\n\n3' run_csv '0.5,1\n-3,0\n\n1,1\n' --columns 1,2
prints "$sums" run_csv 'Mon,0.5,1\n\nTue,-3,0\n' --columns 2,3
advises 1 $'34\n2\n50\n\n1\n36' run_tokens '2\n0\n19\n\n14\n23\n'
advises 1 $'34\n2\n50\n\n\n1\n36' run_tokens '2 0 19\n\n14 23\n'
advises 2 $'34\n2\n50\n\n1\n36' run_tokens '2 0 19\n\n14 23\n'
