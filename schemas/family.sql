-- A person's children are the rows that name them as father or mother.
CREATE TABLE person (
    id INTEGER PRIMARY KEY,
    gender TEXT NOT NULL,
    father INTEGER REFERENCES person (id),
    mother INTEGER REFERENCES person (id),
    C1 INTEGER, -- has at least one son
    C2 INTEGER, -- has exactly two children
    C3 INTEGER, -- has exactly two sons
    C4 INTEGER, -- has exactly one son and exactly one daughter
    C5 INTEGER, -- has exactly one son, or exactly two daughters
    C6 INTEGER  -- has a grandson
);
