-- Times are seconds since 1970 in UTC. No row of decisions or reviews is ever deleted.

CREATE TABLE settings (  -- one row, which all servers on this log share
    audit_share REAL NOT NULL,
    keep_days REAL NOT NULL,
    most_bytes INTEGER NOT NULL,
    photo_bytes INTEGER NOT NULL DEFAULT 0  -- that the kept photos take now
);

CREATE TABLE deciders (
    id TEXT PRIMARY KEY,
    first_served REAL NOT NULL,
    last_started REAL NOT NULL,
    question TEXT NOT NULL,
    tasks TEXT NOT NULL,  -- a JSON list
    answers TEXT NOT NULL,  -- a JSON list: yes and no, or the classes
    promises TEXT NOT NULL,  -- a JSON list of {task, kind, value}
    chain TEXT NOT NULL,  -- JSON: two tasks, or null
    delta REAL
);

CREATE TABLE fitted (  -- the photos that each decider was fitted on, whose audits would flatter it
    decider TEXT NOT NULL REFERENCES deciders,
    sha256 TEXT NOT NULL,
    PRIMARY KEY (decider, sha256)
) WITHOUT ROWID;

CREATE TABLE decisions (
    number INTEGER PRIMARY KEY,  -- rises in the order of deciding
    id TEXT NOT NULL UNIQUE,  -- random, and known only to the caller
    time REAL NOT NULL,
    decider TEXT NOT NULL REFERENCES deciders,
    name TEXT,  -- of the uploaded file
    own_threshold REAL,  -- the caller's, where it overrode the decider's
    deferred INTEGER NOT NULL,  -- whether any task abstained
    unfamiliar TEXT,  -- why the photo is unlike the labelled ones
    audit INTEGER NOT NULL,  -- whether the coin came up, which is tossed for every decision
    audit_share REAL NOT NULL  -- the chance that it had
);
CREATE INDEX audited ON decisions (number) WHERE audit;

CREATE TABLE outcomes (
    decision INTEGER NOT NULL REFERENCES decisions,
    task TEXT NOT NULL,
    said TEXT NOT NULL,  -- an answer, abstain or skipped
    reason TEXT,  -- unsure or unfamiliar
    p_yes REAL,
    confidence REAL,
    threshold REAL,
    probabilities TEXT,  -- a JSON object, by class
    PRIMARY KEY (decision, task)
) WITHOUT ROWID;

CREATE TABLE reviews (  -- one for each decision that is deferred or an audit
    decision INTEGER PRIMARY KEY REFERENCES decisions,
    photo TEXT,  -- a file in photos/, or NULL once it is gone
    bytes INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    ticket TEXT UNIQUE,  -- random, and known only to the person who took the photo last
    leased_until REAL NOT NULL DEFAULT 0,
    answered REAL
);
CREATE INDEX kept ON reviews (decision) WHERE photo IS NOT NULL;
CREATE INDEX waiting ON reviews (decision) WHERE photo IS NOT NULL AND answered IS NULL;

CREATE TABLE verdicts (  -- none for a chain's second task where the person said no to the first
    decision INTEGER NOT NULL REFERENCES reviews,
    task TEXT NOT NULL,
    answer TEXT NOT NULL,  -- an answer, or can't tell
    PRIMARY KEY (decision, task)
) WITHOUT ROWID;

CREATE VIEW audits AS  -- each task of each decision whose coin came up, decided or deferred
SELECT
    d.number, d.time, d.decider, d.own_threshold, d.audit_share, o.task, o.said,
    EXISTS (SELECT 1 FROM fitted WHERE decider = d.decider AND sha256 = r.sha256) AS fitted,
    r.sha256, r.answered, nullif(v.answer, 'can''t tell') AS truth,
    CASE
        WHEN v.answer = 'can''t tell' THEN v.answer
        WHEN v.answer IS NOT NULL THEN 'answered'
        WHEN r.answered IS NOT NULL THEN 'does not apply'
        WHEN r.photo IS NULL THEN 'lost'
        ELSE 'waiting'
    END AS state
FROM decisions AS d
CROSS JOIN outcomes AS o ON o.decision = d.number
CROSS JOIN reviews AS r ON r.decision = d.number
LEFT JOIN verdicts AS v ON v.decision = d.number AND v.task = o.task
WHERE d.audit;
