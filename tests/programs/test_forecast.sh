#!/usr/bin/env bash
# From a CSV to a forecast, in the program and in C. usage: test_forecast.sh PATH_OF_EXAMPLE PATH_OF_RNN
# shellcheck disable=SC2016 # awk and the messages have their own dollars and backquotes
example=$1 rnn=$2
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

# Temp is 1000 + 10 sin(day / 2), and Wind follows it a day later. The file is as a spreadsheet saves it.
seq -f '2020-01-01 + %g days' 0 299 | date -uf - +%F | awk '
    BEGIN { printf "\"Date\",\"Temp\",\"Wind\"\r\n" }
    { printf "\"%s\",%.3f,%.4f\r\n", $1, 1000 + 10 * sin(NR / 2), sin((NR - 1) / 2) / 10 }' >data.csv
"$rnn" create start --input-size 1 lstm:16 dense:1
"$rnn" train start data.csv --columns Temp --window 12 --epochs 40 -o trained --plot loss.svg >log 2>told
prints 'rnn: holding out 29 of 288 windows: the last ones' cat told
mentions 'keeping epoch' cat log
repeating=$(awk -F, 'NR > 272 { sum += ($2 - last) ^ 2 } { last = $2 } END { printf "%.3f", sqrt(sum / 29) }' data.csv)
prints "1 $repeating" awk '/^Temp: held-out RMSE/ { printf "%d %.3f", ($4 + 0 < 0.3), $13 }' log
mentions '● validation' cat loss.svg

"$rnn" forecast trained data.csv --horizon 14 --plot next.svg >next.csv
prints $'step,Date,Temp\n1,2020-10-27\n14,2020-11-09' sed -n '1p;2s/,[^,]*$//p;15,$s/,[^,]*$//p' next.csv
prints "" awk -F, 'NR > 1 && ($3 - 1000 - 10 * sin((300 + $1) / 2)) ^ 2 > 2' next.csv
prints 2 grep -c '<polyline' next.svg
# A program passes the raw values, and needs nothing but the model.
tail -n +2 data.csv | cut -d, -f2 | "$example" trained 14 >from_c
prints 14 awk -F, '($3 - $4) ^ 2 < 1e-4 { count++ } END { print count }' <(tail -n +2 next.csv | paste -d, - from_c)
prints "$(sed -n '2s/.*,//p' next.csv)" "$rnn" run trained - --columns Temp < <(sed -n '1p;290,$p' data.csv)
prints "$(cat next.csv)" "$rnn" forecast trained - --horizon 14 < <(awk -F, -v OFS=';' '{ print $2, $1 }' data.csv)

# Neither the scaling nor the training sees what is held out.
quick=(--window 12 --epochs 1 --overwrite)
awk -F, -v OFS=, 'NR > 272 { $2 += 500 } 1' data.csv >other_end.csv
"$rnn" train start data.csv --columns Temp "${quick[@]}" -o first &>log
"$rnn" train start other_end.csv --columns Temp "${quick[@]}" -o second &>log
cmp first second
layers_of() { "$rnn" info "$1" | sed -n '/^plan/q;s/^ *layer [0-9]*: //p'; }
# A forecaster is trained further without flags, and gains no layer.
"$rnn" train trained data.csv --epochs 1 -o further &>log
prints 4 wc -l < <(layers_of further)
# Its layers keep their options.
"$rnn" create ornate --input-size 1 bi-lstm:3:clip=0.5 normalization conv:6:relu:taps=3 residual dense:1:leaky_relu:output_alpha=0.5
"$rnn" train ornate data.csv --columns Temp "${quick[@]}" -o first &>log
prints "$(layers_of ornate)" grep -v scaling <(layers_of first)

# Several columns of any scale feed each other, and a target that is not fed back gives one step.
"$rnn" create pair --input-size 2 gru:12 dense:2
"$rnn" train pair data.csv --window 4 --epochs 40 -o both >log 2>told
prints $'Temp: 1\nWind: 1' awk '/held-out RMSE/ { print $1, ($4 + 0 < $13 / 5) }' log
prints $'step,Date,Temp,Wind\n3' sed -n '1p;$s/,.*//p' <("$rnn" forecast both data.csv --horizon 3)
"$rnn" train start data.csv --columns Temp --target Wind "${quick[@]}" -o wind &>log
mentions step,Date,Wind "$rnn" forecast wind data.csv --plot wind.svg
"$rnn" train wind data.csv --columns Temp --epochs 1 -o windier &>log
mentions 'Wind: held-out' cat log
refuses 'cannot be next.npy' "$rnn" forecast wind data.csv -o next.npy
refuses 'reads the column "Temp" but does not predict it' "$rnn" forecast wind data.csv --horizon 2

"$rnn" create three --input-size 1 gru:8 dense:3
"$rnn" train three data.csv --columns Temp --window 2 --epochs 8 --loss quantile --quantile 0.1,0.5,0.9 -o bands &>log
"$rnn" forecast bands data.csv --horizon 2 >next.csv
prints $'step,Date,Temp q0.1,Temp q0.5,Temp q0.9\n1\n1' awk -F, '{ print NR == 1 ? $0 : $3 < $4 && $4 < $5 }' next.csv
"$rnn" train start data.csv --columns Temp "${quick[@]}" --loss quantile --quantile 0.9 -o high &>log
refuses 'without the median' "$rnn" forecast high data.csv --horizon 2

# Names stay text.
sed '1s/.*/@date,"=cmd(""<a>,\&\x1b"")",Wind/' data.csv >odd.csv
"$rnn" train start odd.csv --columns 2 "${quick[@]}" -o odd &>log
prints "step,'@date,\"'=cmd(\"\"<a>,&\\x1b\"\")\"" sed -n 1p <("$rnn" forecast odd odd.csv --plot next.svg)
mentions '>=cmd("&lt;a&gt;,&amp;\x1b")</text>' cat next.svg
sed '1s/Temp/\xb0C/' data.csv >latin.csv
"$rnn" train start latin.csv --columns 2 "${quick[@]}" -o odd &>log
mentions 'step,Date,\xb0C' "$rnn" forecast odd latin.csv

saved=$checkout/tests/models/format-2/forecaster.safetensors
prints $'step,Temp q0.5,Temp q0.9\n1,'"$("$rnn" run "$saved" - <<<$'2\n3\n4')" "$rnn" forecast "$saved" - <<<$'Temp\n1\n2\n3\n4'

refuses 'as in `--window 30`' "$rnn" train start data.csv --columns Temp -o new
refuses 'the series has 2 columns: Temp, Wind' "$rnn" train start data.csv --window 3 -o new
refuses 'ends in dense:1' "$rnn" train three data.csv --columns Temp --window 3 -o new
refuses 'need 301 lines, but the series has only 300' "$rnn" train pair data.csv --window 300 -o new
refuses '--target has "Rain"' "$rnn" train start data.csv --columns Temp --target Rain --window 3 -o new
refuses 'not for a series' "$rnn" train pair data.csv --window 3 --hold-out sample -o new
refuses 'is for a series' "$rnn" train start x.npy y.npy --loss mse --window 3 -o new
refuses 'ends in .svg' "$rnn" train pair data.csv --window 3 -o new --plot data.csv
refuses 'also another output' "$rnn" train pair data.csv --window 3 -o new.svg --plot ./new.svg
refuses 'f32 would round away' "$rnn" train start - --window 1 -o new < <(seq -f 1000000%03g 20)
refuses 'fit it to a series first' "$rnn" forecast start data.csv
refuses 'the series has only 5' "$rnn" forecast trained - < <(head -n 6 data.csv)
refuses 'would replace' "$rnn" forecast trained data.csv -o data.csv
[[ ! -e new && ! -e new.checkpoint ]] || stop 'a refused run left a file'
