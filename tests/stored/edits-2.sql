-- As format 2 wrote it. Never change this file: add one for each new format.
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    workspace TEXT NOT NULL,
    target TEXT NOT NULL,
    label TEXT NOT NULL,
    locator TEXT NOT NULL,
    old BLOB NOT NULL,
    new BLOB NOT NULL,
    state TEXT NOT NULL
, caller TEXT NOT NULL DEFAULT 'shell');
INSERT INTO "changes" VALUES(1,1.79826786318897461885e+09,'''/project''','files:','wrote a.txt','{"version": 1, "steps": [{"path": "/project/a.txt", "old": {"kind": "file", "size": 11, "mode": 420}, "new": {"kind": "file", "size": 11, "mode": 420}}], "about": {"revised": [["/project/a.txt", ""]]}}',X'7801DBB672EB525EAEFC9C145E2E001FBE0427',X'7801DBB672EB525EAEBCD4725E2E001FD60432','applied','shell');
INSERT INTO "changes" VALUES(2,1.79826786358581161497e+09,'''/project''','files:','moved a.txt to sub/b.txt','{"version": 1, "steps": [{"path": "/project/sub", "old": null, "new": {"kind": "folder", "size": 0, "mode": null}}, {"path": "/project/a.txt", "to": "/project/sub/b.txt", "identity": "77bb96d347f1ce51c0a0bc0f6ec78c81d5a2765c87001daa01fd30aa86beb5c3"}], "about": {"revised": [], "moved": [["/project/a.txt", ""], ["/project/sub/b.txt", ""]]}}',X'7801030000000001',X'7801030000000001','applied','shell');
CREATE TABLE reports (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace TEXT NOT NULL,
    replayed INTEGER NOT NULL,
    size INTEGER NOT NULL,
    dump TEXT,
    body BLOB NOT NULL,
    output BLOB NOT NULL,
    replay BLOB NOT NULL
);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('changes',2);
COMMIT;
