# Snakemake reads this on every run, so that a killed run resumes with the same command.
# Results are moved into place only when whole, so the lock that a kill leaves guards nothing.
rerun-incomplete: true
nolock: true
# A rule only hands its script to a forked process, so it needs no new Snakemake of its own.
force-use-threads: true
scheduler: greedy
