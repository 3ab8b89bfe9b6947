#!/bin/sh
# Does what a payment provider would: signs an event with PSP_SECRET, and posts it to the URL in $1.
set -eu
event='{"id":"evt_1","event":"paid","order":"o-7","cents":600}'
signature=$(printf %s "$event" | openssl dgst -sha256 -hmac "$PSP_SECRET" -r | cut -d ' ' -f 1)
curl --silent --show-error --fail-with-body "$1" \
  --header 'Content-Type: application/json' --header "X-Signature: sha256=$signature" --data "$event"
