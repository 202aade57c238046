# `wanted` of a file's `lines`, evenly spaced. If there are fewer: all of them once or, with `repeat`, as often as it takes.
BEGIN { if (wanted == "" || (wanted > lines && !repeat)) wanted = lines }
{ for (owed += wanted; owed >= lines; owed -= lines) print }
