"""What was released keeps working: commands, settings, routes, fields, logits and stored data.

Each folder of samples/ is named after a released commit, and holds what record.py got from that commit's
programs. A test repeats the same steps on this build, or gives it the stored files. Samples are never edited
or recorded again; a test that fails here means that a user would notice the upgrade.
"""
