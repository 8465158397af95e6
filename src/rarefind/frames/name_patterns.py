"""What a column's name suggests. A name alone decides nothing: the values have to agree."""

import re

CODE_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|zip|zip_?code|post_?code|postal.code)$|^id[\W_])|[a-z]I[dD]$")
SERIAL_NAME = re.compile(r"(?i)(^|[\W_])(no|nr|number|key|ref|serial|idx|row|objid)\.?$|^(index|#|unnamed: 0)$")
ACCOUNT_NAME = re.compile(r"(?i)(^|[\W_])(account|acct|card|pan|ssn|phone|mobile|tel|msisdn|imei|imsi)$")
CLOCK_NAME = re.compile(r"(?i)^(t|time|step|tick|frame|index|row|day)$|timestamp|elapsed|uptime|cumul|counter|^seq")
DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datetime|datum|timestamp|created|updated)([\W_]|$)|^(day|when)$|_at$)|Date")
TIME_NAME = re.compile(r"(?i)time|epoch|unix|modified|(^|[\W_])(ts|t|start|end)([\W_]|$)")
