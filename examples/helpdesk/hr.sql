-- Sample records, loaded when the HR database is first opened.
CREATE TABLE IF NOT EXISTS employees (id TEXT PRIMARY KEY, allowance INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS leave_requests (
    id TEXT PRIMARY KEY,
    employee TEXT NOT NULL REFERENCES employees (id),
    first_day TEXT NOT NULL,
    days INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS managers (employee TEXT PRIMARY KEY, manager TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS expenses (
    id TEXT PRIMARY KEY,
    employee TEXT NOT NULL,
    amount REAL NOT NULL,
    purpose TEXT NOT NULL
);
INSERT OR IGNORE INTO managers VALUES ('sam', 'lena'), ('lena', 'omar');
INSERT OR IGNORE INTO employees VALUES ('sam', 25), ('lena', 28);
INSERT OR IGNORE INTO leave_requests VALUES ('sample-1', 'sam', '2026-03-02', 8), ('sample-2', 'lena', '2026-06-01', 5);
